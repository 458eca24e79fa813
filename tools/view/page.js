"use strict";
const PICTURE_MS = 50, STATUS_MS = 200, TIMEOUT_MS = 5000, STALE_S = 1;
// A drag shorter than the first is a click, which takes a box of the second's share of the picture's height.
const CLICK_PX = 6, CLICK_SHARE = 0.12;
const element = (id) => document.getElementById(id);
const canvas = element("picture"), pen = canvas.getContext("2d");
let shown = null, drag = null;

async function ask(name, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  let reply;
  try {
    reply = await (await fetch(name, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) })).json();
  } catch {
    throw new Error("`gazed view` does not answer. Start it again, and open its new address.");
  }
  if (reply.error) throw new Error(reply.error);
  return reply;
}

async function command(name, body = {}) {
  element("refusal").textContent = "";
  try {
    showStatus(await ask(name, body));
  } catch (error) {
    element("refusal").textContent = error.message;
  }
}

function showStatus(status, failure) {
  const gaze = status?.parts.gaze, camera = status?.camera;
  const troubles = status ? status.faults.map((fault) => `${fault.detail}. ${fault.remedy}`) : [failure];
  const goal = status?.goals.at(-1);
  if (status && !camera) troubles.push("This rig has no camera.");
  if (camera?.note) troubles.push(`Camera: ${camera.note}`);
  if (goal?.result === "failed" && gaze?.aim === "lost") troubles.push(goal.message);
  const texts = {
    rig: status?.rig,
    state: status?.state ?? "unknown",
    aim: gaze?.aim,
    error: gaze?.aim && `${(1e3 * gaze.error).toFixed(1)} mrad`,
    camera: camera && `${camera.state}, ${camera.rate_hz.toFixed(0)} Hz`,
    latency: camera?.latency_ms === undefined ? camera?.calibration : `${camera.latency_ms.toFixed(0)} ms`,
  };
  for (const [id, text] of Object.entries(texts)) element(id).textContent = text ?? "–";
  element("trouble").textContent = troubles.join("\n");
}

async function updatePicture() {
  const reply = await ask("picture"), image = new Image();
  image.src = `data:image/jpeg;base64,${reply.jpeg}`;
  await image.decode();
  shown = { ...reply, image };
  canvas.classList.toggle("stale", reply.age_s > STALE_S);
  draw();
}

function draw() {
  if (!shown) return;
  const [width, height] = shown.size_px;
  if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = shown.size_px;
  pen.drawImage(shown.image, 0, 0, width, height);
  pen.lineWidth = Math.max(width / 320, 1);
  pen.fillStyle = "#fff";
  pen.fillRect(width / 2 - 10, height / 2 - 0.5, 20, 1);
  pen.fillRect(width / 2 - 0.5, height / 2 - 10, 1, 20);
  for (const [box, color] of [[shown.box, "#0f0"], [drag && between(drag.from, drag.to), "#ff0"]]) {
    pen.strokeStyle = color;
    if (box) pen.strokeRect(...box);
  }
}

function pixel(event) {
  const place = canvas.getBoundingClientRect(), within = (share) => Math.min(Math.max(share, 0), 1);
  return [
    within((event.clientX - place.left) / place.width) * canvas.width,
    within((event.clientY - place.top) / place.height) * canvas.height,
  ];
}

function between([u, v], [x, y]) {
  return [Math.min(u, x), Math.min(v, y), Math.abs(x - u), Math.abs(y - v)];
}

canvas.onpointerdown = (event) => {
  // Nobody can choose a target in a picture that is no longer true.
  if (event.button !== 0 || canvas.classList.contains("stale")) return;
  canvas.setPointerCapture(event.pointerId);
  drag = { from: pixel(event), to: pixel(event) };
};
canvas.onpointermove = (event) => {
  if (drag) drag.to = pixel(event);
  if (drag) draw();
};
canvas.onpointercancel = () => (drag = null);
canvas.onpointerup = (event) => {
  if (!drag) return;
  const [x, y, w, h] = between(drag.from, pixel(event)), side = CLICK_SHARE * canvas.height;
  drag = null;
  command("track", { box: Math.max(w, h) < CLICK_PX ? [x - side / 2, y - side / 2, side, side] : [x, y, w, h] });
};
element("hold").onclick = () => command("hold");
element("estop").onclick = () => command("estop");
document.onkeydown = (event) => {
  if (event.key !== "Escape" || event.repeat) return;
  drag = null;
  command("estop");
};

async function repeat(work, onError, pauseMs) {
  for (;;) {
    await work().catch(onError);
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}
repeat(updatePicture, () => canvas.classList.add("stale"), PICTURE_MS);
repeat(async () => showStatus(await ask("status")), (error) => showStatus(null, error.message), STATUS_MS);
