#include <gtest/gtest.h>

#include "cli/base/printable.h"
#include "cli/db/version.h"
#include "cli/replication/row_filter.h"

namespace hellpk::cli {
namespace {

TEST(Printable, EscapesControlsAndStrayBytesOnly) {
  EXPECT_EQ(printable("é€😀 \\\n\t"), "é€😀 \\\n\t");
  EXPECT_EQ(printable("\x1b[2J\r\x7f\xc2\x9b"), R"(\x1b[2J\x0d\x7f\u009b)");
  EXPECT_EQ(printable("\x9b \xc0\x9b \xe2\x82"), R"(\x9b \xc0\x9b \xe2\x82)");
  EXPECT_EQ(printable_quoted("\"\\\n\x7f\xe9"), R"("\"\\\n\u007f\xe9")");
  EXPECT_EQ(printable_json("\"\x7f\xc2\x85\""), R"("\u007f\u0085")");
}

TEST(Printable, RewritesOnlyTheSqlThatNeedsIt) {
  const std::string plain = "SELECT 'a''\\', E'\\'', \"b'\"\"\" - 1; -- it's\n";
  EXPECT_EQ(printable_sql(plain, "UTF8"), plain);
  EXPECT_EQ(printable_sql(plain + "'\\''\x1b', E'\\\\\xc2\x9b', t.\"\\\x7f\"", "UTF8"),
            plain + R"(E'\\''\x1b', E'\\\u009b', t.U&"\\\007f")");
  EXPECT_EQ(printable_sql("'\xc2\x9b\xe9'", "SQL_ASCII"), R"(E'\xc2\x9b\xe9')");
  EXPECT_THROW(printable_sql("\"\xc2\x9b\"", "SQL_ASCII"), std::runtime_error);
}

TEST(RowFilter, QualifiesCallsAndOperatorsButNotTypesOrText) {
  EXPECT_EQ(qualified_filter(R"((("left"(a, 1) = 'f(x) > '' ') AND (- "b + c")))"),
            R"(((pg_catalog."left"(a, 1) OPERATOR(pg_catalog.=) 'f(x) > '' ') AND )"
            R"((OPERATOR(pg_catalog.-) "b + c")))");
  const std::string casts = "COALESCE((a)::numeric(5,-2), (b)::character varying(3))";
  EXPECT_EQ(qualified_filter(casts), casts);
  EXPECT_EQ(qualified_filter("make_interval(days => n)"), "pg_catalog.make_interval(days => n)");
}

TEST(Version, SaysWhatToRun) {
  const auto hint = [](const char* installed, const char* available) {
    const std::string message = version_mismatch("db", installed, available).value_or("HINT: none");
    return message.substr(message.find("HINT: ") + 6);
  };
  EXPECT_EQ(hint(HELLPK_VERSION, ""), "none");
  EXPECT_TRUE(hint("0.1.0", HELLPK_VERSION).starts_with("Run ALTER EXTENSION hellpk UPDATE"));
  EXPECT_TRUE(hint("0.1.0", "0.1.0").starts_with("Install hellpk " HELLPK_VERSION));
  EXPECT_TRUE(hint("0.100.0", "0.100.0").starts_with("Install a newer hellpk command"));
}

}  // namespace
}  // namespace hellpk::cli
