#include "pg/base/own_objects.h"

#include "pg/base/catalog.h"
#include "pg/module.h"

extern "C" {
#include <catalog/dependency.h>
#include <catalog/pg_extension.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <commands/extension.h>
#include <utils/builtins.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg {
namespace {

OwnObjects known;
uint64 invalidations = 0;

Oid function_in(Oid schema, const char* name, std::initializer_list<Oid> arguments) {
  return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                         PointerGetDatum(buildoidvector(arguments.begin(), arguments.size())),
                         ObjectIdGetDatum(schema));
}

}  // namespace

// pg_extension sends no invalidations before 18, but functions come and go with the extension.
void install_own_objects_cache() {
  CacheRegisterSyscacheCallback(
      PROCOID,
      [](Datum, int, uint32) {
        ++invalidations;
        known = {};
      },
      0);
}

// Every release has had these objects, so nobody else can hold their names in our schema.
OwnObjects own_objects() {
  if (OidIsValid(known.tree_trigger)) return known;
  const uint64 before = invalidations;
  const Oid extension = get_extension_oid("hellpk", true);
  Oid schema = InvalidOid;
  scan_catalog(ExtensionRelationId, ExtensionOidIndexId, Anum_pg_extension_oid, extension,
               [&](HeapTuple row) { schema = fields_of<Form_pg_extension>(row)->extnamespace; });
  const OwnObjects found{
      extension, schema,
      GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("hellpk"), schema),
      function_in(schema, "range_fingerprint", {ANYOID}),
      function_in(schema, "_hellpk_tree_log", {})};
  // The install script and pg_upgrade create the objects one at a time, so some may be missing.
  const bool is_whole = OidIsValid(found.key_type) && OidIsValid(found.range_fingerprint);
  // Any lookup can take in a DROP EXTENSION, which the callback misses while `known` is empty.
  if (is_whole && invalidations == before) known = found;
  return found;
}

bool is_own_object(Oid catalog, Oid object) {
  const Oid extension = getExtensionOfObject(catalog, object);
  return OidIsValid(extension) && extension == own_objects().extension;
}

// Until ALTER EXTENSION UPDATE, the name of a function that is new in this release is anyone's.
Oid own_function(const char* name, std::initializer_list<Oid> arguments) {
  const Oid function = function_in(own_objects().schema, name, arguments);
  if (!is_own_object(ProcedureRelationId, function)) {
    elog(ERROR, "function %s of extension hellpk is missing", name);
  }
  return function;
}

}  // namespace hellpk::pg
