// For LD_PRELOAD: kills the process once it has sent $KILL_AFTER messages that take a step of
// hellpk repair --resync.
#include <dlfcn.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string_view>

extern "C" ssize_t send(int socket, const void* data, size_t size, int flags) {
  using namespace std::string_view_literals;
  static const auto real_send = reinterpret_cast<decltype(&send)>(dlsym(RTLD_NEXT, "send"));
  static std::atomic<int> left = std::atoi(std::getenv("KILL_AFTER"));
  const ssize_t sent = real_send(socket, data, size, flags);
  const std::string_view message(static_cast<const char*>(data), size);
  const auto has = [&](std::string_view text) { return message.find(text) != message.npos; };
  const bool is_step = has("ALTER SUBSCRIPTION") || has("_REPLICATION_SLOT") || has("$repair$") ||
                       has("_replication_slot(") || has("origin_advance($") || has("COMMIT\0"sv);
  if (is_step && --left == 0) std::raise(SIGKILL);
  return sent;
}
