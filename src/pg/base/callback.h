// A borrowed callable. Unlike std::function it has no destructor, so an error may unwind past it.
#pragma once

#include <type_traits>

namespace hellpk::pg {

template <typename Signature>
class Callback;

// Use it as a parameter only: it must not outlive the callable.
template <typename Result, typename... Arguments>
class Callback<Result(Arguments...)> {
 public:
  template <typename Callable>
  Callback(const Callable& callable)
      : callable_(&callable), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(erased))(arguments...);
        }) {
    static_assert(std::is_trivially_destructible_v<Callable> &&
                  (std::is_void_v<Result> || std::is_trivially_destructible_v<Result>)&&(
                      std::is_trivially_destructible_v<Arguments> && ...));
  }

  Result operator()(Arguments... arguments) const { return call_(callable_, arguments...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace hellpk::pg
