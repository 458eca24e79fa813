// SPDX-License-Identifier: GPL-3.0-or-later
// libbarrett's Puck and LowLevelWam on a bus that Python supplies.
// ProductManager is left out: it sleeps, changes directory and can exit the process.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <barrett/bus/abstract/communications_bus.h>
#include <barrett/products/low_level_wam.h>
#include <barrett/products/puck.h>
#include <barrett/products/safety_module.h>
#include <barrett/thread/null_mutex.h>

#include <algorithm>
#include <libconfig.h++>
#include <memory>
#include <string>
#include <vector>

namespace py = pybind11;
using barrett::Puck;

namespace {

// Both callables report a failure by raising, which unwinds through libbarrett.
// Overriding receive() bypasses libbarrett's one-second wait for a lost reply.
class Bus : public barrett::bus::CommunicationsBus {
 public:
  Bus(py::function send, py::function receive) : send_(std::move(send)), receive_(std::move(receive)) {}

  barrett::thread::Mutex& getMutex() const override { return barrett::thread::NullMutex::aNullMutex; }
  void open(int) override {}
  void close() override {}
  bool isOpen() const override { return true; }

  int send(int id, const unsigned char* data, size_t length) const override {
    send_(id, py::bytes(reinterpret_cast<const char*>(data), length));
    return 0;
  }

  int receive(int id, unsigned char* data, size_t& length, bool, bool) const override {
    const auto frame = receive_(id).cast<std::string>();
    if (frame.size() > MAX_MESSAGE_LEN) throw py::value_error("a CAN frame has at most 8 bytes");
    length = frame.size();
    std::copy(frame.begin(), frame.end(), data);
    return 0;
  }

  int receiveRaw(int&, unsigned char*, size_t&, bool) const override {
    throw std::logic_error("this bus delivers frames by id only");
  }

 private:
  py::function send_, receive_;
};

// Given a board, LowLevelWam zeroes an unzeroed arm wherever it stands. Given none, it never does.
template <size_t DOF>
class Arm {
 public:
  Arm(const std::vector<Puck*>& motors, Puck* board, const std::string& settings) {
    libconfig::Config config;
    config.readString(settings);
    if (board) safety_ = std::make_unique<barrett::SafetyModule>(board);
    wam_.reset(new barrett::LowLevelWam<DOF>(motors, safety_.get(), config.lookup("low_level")));
  }

  std::vector<double> update() {
    wam_->update();
    const auto& positions = wam_->getJointPositions();
    return {positions.data(), positions.data() + DOF};
  }

  void set_torques(const std::array<double, DOF>& torques_nm) {
    typename barrett::units::JointTorques<DOF>::type torques;
    std::copy(torques_nm.begin(), torques_nm.end(), torques.data());
    wam_->setTorques(torques);
  }

 private:
  std::unique_ptr<barrett::SafetyModule> safety_;
  std::unique_ptr<barrett::LowLevelWam<DOF>> wam_;
};

template <size_t DOF>
void bind_arm(py::module_& module, const char* name) {
  py::class_<Arm<DOF>>(module, name)
      .def(py::init<const std::vector<Puck*>&, Puck*, const std::string&>(), py::arg("motors"),
           py::arg("board").none(true), py::arg("settings"), py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("update", &Arm<DOF>::update, "Requests the positions and returns the joint angles.")
      .def("set_torques", &Arm<DOF>::set_torques);
}

}  // namespace

PYBIND11_MODULE(gazed_libbarrett, module) {
  py::class_<Bus>(module, "Bus").def(py::init<py::function, py::function>(), py::arg("send"), py::arg("receive"));
  py::class_<Puck>(module, "Puck")
      .def(py::init([](const Bus& bus, int node) { return new Puck(bus, node); }), py::keep_alive<1, 2>())
      .def_property_readonly("kind", [](const Puck& puck) { return Puck::getPuckTypeStr(puck.getEffectiveType()); });
  bind_arm<4>(module, "Arm4");
  bind_arm<7>(module, "Arm7");
}
