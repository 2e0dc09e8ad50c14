#include "pg/tree/reader.h"

namespace hellpk::pg::tree {

// No table has a tree yet, so no reader exists and only open() is ever called.
Reader* Reader::open(Oid, Snapshot) { return nullptr; }
void Reader::close() {}
fingerprint::Fingerprint Reader::total() { pg_unreachable(); }
fingerprint::Fingerprint Reader::before(Key) { pg_unreachable(); }
Boundary Reader::boundary_near(int64) { pg_unreachable(); }
void Reader::for_each_row(Key, Key, Callback<bool(Key, const fingerprint::Sum&)>) {}
int Reader::compare(Key, Key) const { pg_unreachable(); }

}  // namespace hellpk::pg::tree
