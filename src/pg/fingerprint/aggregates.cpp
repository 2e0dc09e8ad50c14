// range_fingerprint, digest_fingerprint and fingerprint_row_bytes.
#include "core/fingerprint/fingerprint.h"
#include "pg/encoding/row_encoder.h"
#include "pg/fingerprint/fingerprint_type.h"

namespace hellpk::pg {
namespace {

using fingerprint::Fingerprint;
using fingerprint::Sum;

// Encodes a call's arguments, from the `first` on. A lone record stands for its fields.
class ArgumentEncoder {
 public:
  static Bytes encode(FunctionCallInfo fcinfo, int first) {
    FmgrInfo* call = fcinfo->flinfo;
    if (unlikely(call->fn_extra == nullptr)) {
      call->fn_extra =
          in_context(call->fn_mcxt, [&] { return make<ArgumentEncoder>(fcinfo, first); });
    }
    return static_cast<ArgumentEncoder*>(call->fn_extra)->encode(&fcinfo->args[first]);
  }

  ArgumentEncoder(FunctionCallInfo fcinfo, int first) : row_(fields_of_call(fcinfo, first)) {}

 private:
  static std::span<Field> fields_of_call(FunctionCallInfo fcinfo, int first) {
    const auto fields = make_array<Field>(PG_NARGS() - first);
    for (int i = first; i < PG_NARGS(); ++i) {
      const Oid type = get_fn_expr_argtype(fcinfo->flinfo, i);
      if (!OidIsValid(type)) elog(ERROR, "could not determine the type of argument %d", i + 1);
      fields[i - first] = {i - first, "", make_codec(type, nullptr)};
    }
    return fields;
  }

  Bytes encode(const NullableDatum* arguments) {
    out_.clear();
    if (row_.fields.size() != 1 || row_.fields[0].codec.form != Form::kRecord) {
      row_.encode(arguments, out_);
    } else if (!arguments[0].isnull) {
      encode_fields(row_.fields[0].codec, arguments[0].value, out_);
    }
    return out_.bytes();
  }

  RowEncoder row_;
  ByteBuffer out_;
};

Sum hash_of_arguments(FunctionCallInfo fcinfo) {
  return fingerprint::hash_row(ArgumentEncoder::encode(fcinfo, 1));
}

Fingerprint of_digest_argument(FunctionCallInfo fcinfo) {
  const Bytes digest = content_of(PG_GETARG_DATUM(1));
  if (digest.size() != Sum::kSize) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("digest has %zu bytes, not %zu", digest.size(), Sum::kSize),
            errhint("Pass a 256-bit hash, such as sha256(fingerprint_row_bytes(t))."));
  }
  return {1, Sum::from_little_endian(digest.first<Sum::kSize>())};
}

}  // namespace
}  // namespace hellpk::pg

using namespace hellpk::pg;

HELLPK_FUNCTION(hellpk_fingerprint_row_bytes) {
  PG_RETURN_BYTEA_P(to_bytea(ArgumentEncoder::encode(fcinfo, 0)));
}

// These two are not strict, since a NULL is part of its row.
HELLPK_FUNCTION(hellpk_fingerprint_add_row) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  auto& state = changeable_state(fcinfo);
  state.add_row(hash_of_arguments(fcinfo));
  PG_RETURN_POINTER(&state);
}

HELLPK_FUNCTION(hellpk_fingerprint_subtract_row) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  PG_RETURN_POINTER(&(changeable_state(fcinfo) -= {1, hash_of_arguments(fcinfo)}));
}

HELLPK_FUNCTION(hellpk_fingerprint_add_digest) {
  PG_RETURN_POINTER(&(changeable_state(fcinfo) += of_digest_argument(fcinfo)));
}

HELLPK_FUNCTION(hellpk_fingerprint_subtract_digest) {
  PG_RETURN_POINTER(&(changeable_state(fcinfo) -= of_digest_argument(fcinfo)));
}
