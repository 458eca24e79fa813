"""The ways in which a busy host interrupts a run, in lockstep. The rig must be `patient`."""

import itertools

# Who pauses, and whether the plant stands still meanwhile, as a real-time simulator's does.
HOST_PAUSES = list(itertools.product(["between ticks", "before a write", "after a write"], [False, True]))
PAUSES = [*HOST_PAUSES, ("emulator", False), ("emulator", True)]


def pause(run, role, who, plant_waits, duration_s=0.1):
    world, emulator, held = run.world, run.world.emulators[role], []
    receive = emulator.receive

    def wait(let_time_pass):
        if plant_waits:
            world.step = lambda: None
        let_time_pass(duration_s)
        vars(world).pop("step", None)

    def sleep(span_s):
        run.lockstep.sleep_until(run.now_s + span_s)

    def receive_once(packet, now_s):
        del emulator.receive
        if who == "after a write":
            receive(packet, now_s)
        wait(sleep)
        if who == "before a write":
            receive(packet, run.now_s)

    if who == "between ticks":
        wait(sleep)
    elif who == "emulator":
        emulator.receive = lambda packet, _: held.append(packet)
        wait(run.run_for)
        del emulator.receive
        for packet in held:
            receive(packet, run.now_s)
    else:
        emulator.receive = receive_once
        assert run.run_until(lambda: "receive" not in vars(emulator), 1.0)
