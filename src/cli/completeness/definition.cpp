// The server prints keywords in capitals, other bare words in lower case, and every operation in
// parentheses. So the brackets alone give an expression's structure, and no grammar is needed.
#include "cli/completeness/definition.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace hellpk::cli {
namespace {

struct Node;
using Nodes = std::vector<Node>;
using View = std::span<const Node>;

// A token, or a pair of brackets with the word that touches them, as in "lower(" or "ARRAY[".
struct Node {
  std::string text;
  std::vector<Nodes> items;  // between the brackets, split at commas

  bool is_group() const { return text == "(" && items.size() == 1; }
};

constexpr std::string_view kLowerCase = "abcdefghijklmnopqrstuvwxyz_0123456789";
constexpr std::string_view kOperator = "+-*/<>=~!@#%^&|`?:";
// Far beyond what people write. Brackets that lie deeper are compared as they are.
constexpr int kMostDepth = 200;

// Since 14 these are printed in SQL's own syntax, which hides the implicit casts of the arguments.
constexpr std::array kSyntaxFunctions{"btrim(",    "ltrim(",     "rtrim(",        "substring(",
                                      "overlay(",  "position(",  "timezone(",     "normalize(",
                                      "overlaps(", "date_part(", "is_normalized("};

bool is_word(char c) {
  return kLowerCase.find(c) != kLowerCase.npos || (c >= 'A' && c <= 'Z') || c == '$';
}

size_t token_size(std::string_view text) {
  size_t size = 1;
  if (text[0] == '\'' || text[0] == '"') {
    do {
      size = std::min(text.find(text[0], size), text.size() - 1) + 2;
    } while (size <= text.size() && text[size - 1] == text[0]);
    return size - 1;
  }
  if (is_word(text[0])) return std::ranges::find_if_not(text, is_word) - text.begin();
  return std::max(size, std::min(text.find_first_not_of(kOperator), text.size()));
}

// Which names are keywords, and so need quotes, depends on the version.
std::string_view without_needless_quotes(std::string_view token) {
  const bool is_plain = token.size() > 2 && token[0] == '"' && (token[1] < '0' || token[1] > '9') &&
                        token.find_first_not_of(kLowerCase, 1) == token.size() - 1 &&
                        token != "\"true\"" && token != "\"false\"";
  return is_plain ? token.substr(1, token.size() - 2) : token;
}

Nodes copy(View nodes) { return {nodes.begin(), nodes.end()}; }

size_t find(View nodes, std::string_view token) {
  return std::ranges::find(nodes, token, &Node::text) - nodes.begin();
}

bool has(View nodes, std::string_view token) { return find(nodes, token) < nodes.size(); }

std::vector<Nodes> split(View nodes, std::initializer_list<std::string_view> separators) {
  std::vector<Nodes> parts(1);
  for (const Node& node : nodes) {
    if (std::ranges::count(separators, node.text) > 0) {
      parts.emplace_back();
    } else {
      parts.back().push_back(node);
    }
  }
  return parts;
}

Nodes text_constant(const std::string& word) {
  return {{word.starts_with('\'') ? word : '\'' + word + '\'', {}}};
}

Nodes unwrapped(Nodes nodes) {
  while (nodes.size() == 1 && nodes[0].is_group()) nodes = Nodes(std::move(nodes[0].items[0]));
  return nodes;
}

Node grouped(Nodes nodes) {
  nodes = unwrapped(std::move(nodes));
  return nodes.size() == 1 ? std::move(nodes[0]) : Node{"(", {std::move(nodes)}};
}

void print(View nodes, std::string& out) {
  for (const Node& node : nodes) {
    out.append(node.text).append(" ");
    for (const Nodes& item : node.items) {
      print(item, out);
      out += &item == &node.items.back() ? ") " : ", ";
    }
  }
}

// A dump turns ((a AND b) AND c), as BETWEEN leaves it, into (a AND b AND c).
void flatten(Nodes& nodes, std::string_view conjunction) {
  if (!has(nodes, conjunction)) return;
  Nodes flat;
  for (Nodes& operand : split(nodes, {conjunction})) {
    if (operand.size() == 1 && operand[0].is_group() && has(operand[0].items[0], conjunction))
      operand = unwrapped(std::move(operand));
    if (!flat.empty()) flat.push_back({std::string(conjunction), {}});
    std::ranges::move(operand, std::back_inserter(flat));
  }
  nodes = std::move(flat);
}

void cast_elements(Node& array, View cast) {
  for (Nodes& element : array.items) {
    if (element.size() == 1 && element[0].text == "ARRAY[") {
      cast_elements(element[0], cast);
    } else if (!element.empty()) {
      element = {grouped(std::move(element))};
      element.insert(element.end(), cast.begin(), cast.end());
    }
  }
}

// A dump turns (ARRAY[a, b])::text[], as IN leaves it, into ARRAY[(a)::text, (b)::text].
void push_down_array_cast(Nodes& nodes) {
  if (nodes.size() < 3 || nodes[0].text != "ARRAY[" || nodes[1].text != "::" ||
      nodes[0].items[0].empty()) {
    return;
  }
  Nodes cast = copy(View(nodes).subspan(1));
  // The brackets come last, and may have taken the type's last word.
  const auto brackets = std::ranges::find_if(cast, [](auto& n) { return n.text.ends_with('['); });
  if (brackets != cast.end() - 1 || !brackets->items[0].empty()) return;
  *brackets = {brackets->text.substr(0, brackets->text.size() - 1), {}};
  if (brackets->text.empty()) cast.pop_back();
  cast_elements(nodes[0], cast);
  nodes.resize(1);
}

void drop_final_cast(Nodes& nodes, std::string_view type) {
  if (nodes.size() == 3 && nodes[1].text == "::" && nodes[2].text == type)
    nodes = unwrapped({std::move(nodes[0])});
}

void fold_constant(Nodes& nodes) {
  if (nodes.size() != 1 || !nodes[0].text.starts_with('\'')) return;
  for (char& c : nodes[0].text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

// Its operand is one node, perhaps with a cast.
bool is_document_test(View nodes) {
  const size_t is = nodes.size() > 1 && nodes[1].text == "::" ? 3 : 1;
  return nodes.size() == is + 2 && nodes.back().text == "DOCUMENT";
}

// 15 prints (x IS DOCUMENT) in brackets, and 18 bare.
void open_document_tests(Nodes& nodes) {
  Nodes open;
  for (Node& node : nodes) {
    if (node.is_group() && is_document_test(node.items[0])) {
      std::ranges::move(node.items[0], std::back_inserter(open));
    } else {
      open.push_back(std::move(node));
    }
  }
  nodes = std::move(open);
}

// (a AT TIME ZONE b), ((a, b) OVERLAPS (c, d)) and (a IS NFC NORMALIZED).
void operator_to_call(Node& node) {
  const Nodes& nodes = node.items[0];
  if (const size_t at = find(nodes, "AT"); at + 3 < nodes.size() && nodes[at + 2].text == "ZONE") {
    node = {"timezone(", {copy(View(nodes).subspan(at + 3)), copy(View(nodes).first(at))}};
  } else if (nodes.size() == 3 && nodes[1].text == "OVERLAPS") {
    std::vector<Nodes> ends = nodes[0].items;
    ends.insert(ends.end(), nodes[2].items.begin(), nodes[2].items.end());
    node = {"overlaps(", std::move(ends)};
  } else if (has(nodes, "IS") && nodes.back().text == "NORMALIZED") {
    std::vector<Nodes> parts = split(nodes, {"IS"});
    parts.back() = text_constant(parts.back()[0].text);
    if (parts.back()[0].text == "'NORMALIZED'") parts.pop_back();
    node = {"is_normalized(", std::move(parts)};
  }
}

void syntax_to_call(Node& node, bool extract_is_date_part) {
  if (node.items[0].empty()) return;
  const Nodes& first = node.items[0];
  if (node.is_group()) {
    operator_to_call(node);
  } else if (node.text == "SUBSTRING(") {
    node = {"substring(", split(first, {"FROM", "FOR", "SIMILAR", "ESCAPE"})};
  } else if (node.text == "OVERLAY(") {
    node = {"overlay(", split(first, {"PLACING", "FROM", "FOR"})};
  } else if (node.text == "POSITION(") {
    node = {"position(", split(first, {"IN"})};
    std::ranges::reverse(node.items);
  } else if (node.text == "TRIM(") {
    const std::string& end = first[0].text;
    node = {end == "BOTH"      ? "btrim("
            : end == "LEADING" ? "ltrim("
                               : "rtrim(",
            split(View(first).subspan(1), {"FROM"})};
    std::ranges::reverse(node.items);
    std::erase_if(node.items, [](const Nodes& item) { return item.empty(); });
  } else if (node.text == "XMLSERIALIZE(" && first.size() > 2 && first.end()[-2].text == "NO") {
    node.items[0].resize(first.size() - 2);  // NO INDENT, the default
  } else if (node.text == "NORMALIZE(") {
    node.text = "normalize(";
    if (node.items.size() == 2 && node.items[1].size() == 1)
      node.items[1] = text_constant(node.items[1][0].text);
  } else if (node.text == "EXTRACT(" && extract_is_date_part) {
    node = {"date_part(", {text_constant(first[0].text), split(first, {"FROM"}).back()}};
  }
}

class Parser {
 public:
  Parser(std::string_view text, bool extract_is_date_part)
      : rest_(text),
        extract_is_date_part_(extract_is_date_part),
        drops_numeric_casts_(extract_is_date_part && (text.find("EXTRACT(") != text.npos ||
                                                      text.find("date_part(") != text.npos)) {}

  // Reads past the closing bracket. A qualified name, like a decimal number, is one token.
  std::vector<Nodes> items(int depth) {
    std::vector<Nodes> items(1);
    while (!rest_.empty()) {
      std::string token = next_token();
      if (token == " " || token == "\n") continue;
      if (depth > 0 && (token == ")" || token == "]")) break;
      if (token == ",") {
        items.emplace_back();
      } else if (depth < kMostDepth && (token.ends_with('(') || token.ends_with('['))) {
        items.back().push_back(rewritten({std::move(token), this->items(depth + 1)}));
      } else {
        items.back().push_back({std::move(token), {}});
      }
    }
    for (Nodes& item : items) rewrite(item);
    return items;
  }

 private:
  std::string next_token() {
    const bool is_name = is_word(rest_[0]) || rest_[0] == '"';
    std::string token(without_needless_quotes(take()));
    if (!is_name) return token;
    while (rest_.size() > 1 && rest_[0] == '.' && (is_word(rest_[1]) || rest_[1] == '"')) {
      token += take();
      token += without_needless_quotes(take());
    }
    if (rest_.starts_with('(') || rest_.starts_with('[')) token += take();
    return token;
  }

  std::string_view take() {
    const std::string_view token = rest_.substr(0, token_size(rest_));
    rest_.remove_prefix(token.size());
    return token;
  }

  Node rewritten(Node node) const {
    syntax_to_call(node, extract_is_date_part_);
    if (node.is_group()) return grouped(std::move(node.items[0]));
    if (std::ranges::count(kSyntaxFunctions, node.text) > 0) {
      for (Nodes& argument : node.items) {
        argument = unwrapped(std::move(argument));
        for (const char* type : {"text", "integer"}) drop_final_cast(argument, type);
      }
    }
    // A field or a normal form may be written in either case.
    if (node.text == "date_part(") fold_constant(node.items.front());
    if (node.text == "normalize(" || node.text == "is_normalized(") {
      if (node.items.size() == 2) fold_constant(node.items.back());
    }
    return node;
  }

  void rewrite(Nodes& nodes) const {
    if (drops_numeric_casts_) drop_numeric_casts(nodes);
    nodes = unwrapped(std::move(nodes));
    for (const char* conjunction : {"AND", "OR"}) flatten(nodes, conjunction);
    push_down_array_cast(nodes);
    open_document_tests(nodes);
  }

  // EXTRACT gives numeric and date_part() double precision, and their neighbours are cast to suit.
  static void drop_numeric_casts(Nodes& nodes) {
    for (size_t i = 0; i + 1 < nodes.size(); ++i) {
      if (nodes[i].text != "::") continue;
      const std::string& type = nodes[i + 1].text;
      const size_t words = type == "numeric" ? 1 : type == "double" && i + 2 < nodes.size() ? 2 : 0;
      if (words == 0) continue;
      const auto cast = nodes.begin() + static_cast<ptrdiff_t>(i--);
      nodes.erase(cast, cast + 1 + static_cast<ptrdiff_t>(words));
    }
  }

  std::string_view rest_;
  const bool extract_is_date_part_;
  const bool drops_numeric_casts_;
};

}  // namespace

std::string canonical_definition(std::string_view definition, bool extract_is_date_part) {
  std::string out;
  print(Nodes{{"", Parser(definition, extract_is_date_part).items(0)}}, out);
  return out;
}

}  // namespace hellpk::cli
