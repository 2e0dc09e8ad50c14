// How a part gets its settings and hooks installed when the library loads.
#pragma once

namespace hellpk::pg {

// Define one at namespace scope: `const OnLoad on_load{install_hooks};`. They run in no set order.
class OnLoad {
 public:
  explicit OnLoad(void (*action)()) noexcept : action_(action), next_(first_) { first_ = this; }

  static void run_all() {
    for (const OnLoad* entry = first_; entry != nullptr; entry = entry->next_) entry->action_();
  }

 private:
  static constinit inline const OnLoad* first_ = nullptr;
  void (*action_)();
  const OnLoad* next_;
};

}  // namespace hellpk::pg
