// pg_subscription, as any role may read it on any version.
#pragma once

namespace hellpk::cli {

// A subquery for this database's subscriptions: oid, subname, subenabled, subslotname and
// subpublications. On 13 only a superuser may read the OID, so it comes from the statistics, by
// name. Where another database has a namesake, the tables subscribed here tell them apart.
inline constexpr const char* kSubscriptions = R"((
  SELECT DISTINCT ON (subname) subid AS oid, subname, subenabled, subslotname, subpublications
  FROM pg_subscription JOIN pg_stat_subscription USING (subname)
  WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())
  ORDER BY subname, subid IN (SELECT srsubid FROM pg_subscription_rel) DESC))";

}  // namespace hellpk::cli
