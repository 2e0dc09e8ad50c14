// A child process whose output is read line by line.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace hellpk::cli::repack {

using Environment = std::map<std::string, std::string>;

// It runs in a process group of its own, so a terminal's Ctrl-C reaches only this process.
class Child {
 public:
  // Finds the program on PATH, and uses no shell.
  Child(std::vector<std::string> arguments, const Environment& environment);
  // Ends the child if it still runs.
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Returns whether it succeeded. Calls `tick` at least five times a second.
  // Once `on_line` returns false, this passes on what it has already read, and returns false.
  bool wait(const std::function<bool(const std::string&)>& on_line,
            const std::function<void()>& tick);

 private:
  bool reap();

  pid_t pid_ = 0;
  int output_ = -1;
};

}  // namespace hellpk::cli::repack
