// What each port of a design is for.
#pragma once

#include <map>

#include "approx/import/hardware/design.hpp"
#include "approx/import/model.hpp"

namespace approxnn {

// Ports that hold one number between them, from its lowest bits up.
struct PortGroup {
  std::string name;
  std::vector<Port> ports;
  std::optional<NumberFormat> format;  // if they are a fraction, an exponent and a sign
  bool has_sign_port = false;

  std::vector<Net> nets() const;
  int width() const { return static_cast<int>(nets().size()); }
  bool is_signed() const { return ports.size() == 1 && ports[0].is_signed; }
};

constexpr int kResetCycles = 4;

struct Control {
  // A reset is active before the operands are taken, a start for their first cycle, and an enable
  // throughout.
  enum class Role : uint8_t { clock, reset, start, enable };
  Port port;
  Role role;
  bool active_level;

  // While the controls with the role `active` are active, as enables always are.
  bool level(Role active, bool clock) const {
    return role == Role::clock ? clock : active_level == (role == active || role == Role::enable);
  }
};

struct Wiring {
  PortGroup first, second, result;
  std::vector<Control> controls;
  std::map<Net, bool> tied;
  std::optional<Port> done;  // the result counts when this output rises

  bool has(Control::Role role) const;
  // True if the simulator's testbench could drive it too.
  bool is_plain() const;
};

// Goes by the flags, and then by the ports' names and widths.
Wiring choose_wiring(const Design& design, const std::string& where, const ImportRequest& request);

}  // namespace approxnn
