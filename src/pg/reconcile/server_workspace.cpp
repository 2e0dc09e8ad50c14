#include "pg/reconcile/server_workspace.h"

extern "C" {
#include <commands/tablespace.h>
#include <miscadmin.h>
#include <utils/wait_event.h>
}

namespace hellpk::pg::reconcile {

ServerWorkspace::ServerWorkspace(MemoryContext context, ResourceOwner owner)
    : Workspace(make_in<ContextResource>(context, context), size_t{1024} * maintenance_work_mem),
      context_(context),
      owner_(owner) {}

void ServerWorkspace::poll() { CHECK_FOR_INTERRUPTS(); }

void ServerWorkspace::close() {
  if (file_ >= 0) FileClose(std::exchange(file_, -1));
}

void ServerWorkspace::write(uint64_t offset, std::string_view bytes) {
  if (file_ < 0) {
    PrepareTempTablespaces();
    ResourceOwner outer_owner = std::exchange(CurrentResourceOwner, owner_);
    file_ = OpenTemporaryFile(false);
    CurrentResourceOwner = outer_owner;
  }
  if (FileWrite(file_, const_cast<char*>(bytes.data()), bytes.size(), offset,
                WAIT_EVENT_BUFFILE_WRITE) != std::ssize(bytes)) {
    ereport(ERROR, errcode_for_file_access(),
            errmsg("could not write to file \"%s\": %m", FilePathName(file_)));
  }
}

void ServerWorkspace::read(uint64_t offset, std::span<char> bytes) {
  errno = EIO;  // a short read sets none
  if (FileRead(file_, bytes.data(), bytes.size(), offset, WAIT_EVENT_BUFFILE_READ) !=
      std::ssize(bytes)) {
    ereport(ERROR, errcode_for_file_access(),
            errmsg("could not read file \"%s\": %m", FilePathName(file_)));
  }
}

}  // namespace hellpk::pg::reconcile
