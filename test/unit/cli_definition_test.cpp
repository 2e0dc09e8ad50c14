#include <gtest/gtest.h>

#include <random>

#include "cli/completeness/definition.h"

namespace hellpk::cli {
namespace {

bool alike(std::string_view a, std::string_view b, bool with_13 = false) {
  return canonical_definition(a, with_13) == canonical_definition(b, with_13);
}

TEST(Definition, IsTheSameAfterADump) {
  EXPECT_TRUE(
      alike("CHECK ((((a >= 1) AND (a <= 5)) AND b))", "CHECK (((a >= 1) AND (a <= 5) AND b))"));
  EXPECT_TRUE(alike("((s)::text = ANY ((ARRAY['a'::character varying, t])::text[]))",
                    "((s)::text = ANY (ARRAY[('a'::character varying)::text, (t)::text]))"));
  EXPECT_TRUE(
      alike("(ARRAY[1, 2])::numeric(5,2)[]", "ARRAY[(1)::numeric(5,2), (2)::numeric(5,2)]"));
}

TEST(Definition, IsTheSameInEachVersion) {
  EXPECT_TRUE(alike("(json > 0)", "(\"json\" > 0)"));
  EXPECT_TRUE(alike("((x IS DOCUMENT) IS NOT NULL)", "(x IS DOCUMENT IS NOT NULL)"));
  EXPECT_TRUE(alike("(((s)::xml IS DOCUMENT) AND b)", "((s)::xml IS DOCUMENT AND b)"));
  EXPECT_TRUE(alike("(b AND (NOT (x IS DOCUMENT)))", "(b AND (NOT x IS DOCUMENT))"));
  EXPECT_FALSE(alike("((a OR x IS DOCUMENT) AND b)", "(a OR (x IS DOCUMENT AND b))"));
  EXPECT_FALSE(alike("(b AND (a OR x IS DOCUMENT))", "((b AND a) OR x IS DOCUMENT)"));
  EXPECT_TRUE(
      alike("XMLSERIALIZE(CONTENT x AS text)", "XMLSERIALIZE(CONTENT x AS text NO INDENT)"));
  EXPECT_FALSE(alike("XMLSERIALIZE(CONTENT x AS text)", "XMLSERIALIZE(CONTENT x AS text INDENT)"));
  EXPECT_TRUE(alike("timezone('utc'::text, now())", "(now() AT TIME ZONE 'utc'::text)"));
  EXPECT_TRUE(alike("btree (btrim((s)::text, 'x'::text) DESC)",
                    "btree (TRIM(BOTH 'x'::text FROM s) DESC)"));
  EXPECT_TRUE(alike("\"position\"(s, 'x'::text)", "POSITION(('x'::text) IN (s))"));
  EXPECT_TRUE(alike("(date_part('year'::text, d) > (1.5)::double precision)",
                    "(EXTRACT(year FROM d) > 1.5)", /*with_13=*/true));
}

TEST(Definition, KeepsWhatMatters) {
  EXPECT_FALSE(alike("((a OR b) AND c)", "(a OR (b AND c))"));
  EXPECT_FALSE(alike("((a OR b) AND c)", "(a AND b AND c)"));
  EXPECT_FALSE(alike("((a - b) - c)", "(a - (b - c))"));
  EXPECT_FALSE(alike("((a + b))::integer", "(a + (b)::integer)"));
  EXPECT_FALSE(alike("'a  b'::text", "'a b'::text"));
  EXPECT_FALSE(alike("'(a)'", "'a'"));
  EXPECT_FALSE(alike("'it''s (a)'", "'it''s a'"));
  EXPECT_FALSE(alike("\"A\"", "a"));
  EXPECT_FALSE(alike("\"NULL\"", "NULL"));
  EXPECT_FALSE(alike("(a > \"1\")", "(a > 1)"));
  EXPECT_FALSE(alike("(a = \"true\")", "(a = true)"));
  EXPECT_FALSE(alike("btree (a, b)", "btree (b, a)"));
  EXPECT_FALSE(alike("ltrim(s)", "TRIM(TRAILING FROM s)"));
  EXPECT_FALSE(alike("\"position\"(a, b)", "POSITION((a) IN (b))"));
  EXPECT_FALSE(alike("date_part('year'::text, d)", "EXTRACT(year FROM d)"));
  EXPECT_FALSE(alike("date_part('year'::text, d)", "EXTRACT(month FROM d)", /*with_13=*/true));
}

TEST(Definition, TakesAnyText) {
  const std::vector<std::string> pieces{
      "(",          ")",      "[",      "]",     ",",        "'",          "\"",
      " ",          "::",     "a",      " AND ", " IS ",     "NORMALIZED", " AT TIME ZONE ",
      " OVERLAPS ", " FROM ", "ARRAY[", "TRIM(", "EXTRACT(", "POSITION(",  "NORMALIZE(",
      "numeric",    "double", "text[]"};
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) {
    std::string text;
    for (auto n = random() % 12; n > 0; --n) text += pieces[random() % pieces.size()];
    EXPECT_FALSE(canonical_definition(text, true).empty());
  }
  EXPECT_FALSE(alike(std::string(20000, '(') + 'a', std::string(20000, '(') + 'b'));
}

}  // namespace
}  // namespace hellpk::cli
