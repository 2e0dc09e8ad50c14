#include "cli/repack/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "cli/base/interrupt.h"

namespace hellpk::cli::repack {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Child::Child(std::vector<std::string> arguments, const Environment& environment) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.emplace_back(name + '=').append(value);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "could not make a pipe");
  }
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, ends[1], STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawnp(&pid_, arguments.front().c_str(), &files, &attributes,
                                 pointers_to(arguments).data(), pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  output_ = ends[0];
  if (error != 0) {
    close(output_);
    throw std::system_error(error, std::generic_category(),
                            "could not run \"" + arguments.front() + '"');
  }
}

Child::~Child() {
  if (pid_ != 0) {
    kill(-pid_, SIGTERM);
    reap();
  }
  close(output_);
}

bool Child::wait(const std::function<bool(const std::string&)>& on_line,
                 const std::function<void()>& tick) {
  constexpr int kTickMilliseconds = 200;
  std::string line;
  for (;;) {
    check_for_interrupt();
    tick();
    pollfd readable{output_, POLLIN, 0};
    if (poll(&readable, 1, kTickMilliseconds) <= 0) continue;
    std::array<char, 4096> buffer{};
    const ssize_t size = read(output_, buffer.data(), buffer.size());
    if (size <= 0) break;
    bool go_on = true;
    for (const char c : std::string_view(buffer.data(), size)) {
      if (c != '\n') {
        line += c;
      } else if (!line.empty()) {
        go_on = on_line(line) && go_on;
        line.clear();
      }
    }
    if (!go_on) return false;
  }
  if (!line.empty()) on_line(line);
  return reap();
}

bool Child::reap() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

}  // namespace hellpk::cli::repack
