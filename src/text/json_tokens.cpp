#include "text/json_tokens.h"

#include <algorithm>
#include <string_view>

#define SIMDJSON_DEVELOPMENT_CHECKS 0
#include <simdjson.h>

static_assert(JSON_PADDING_BYTES >= simdjson::SIMDJSON_PADDING);

namespace {

namespace ondemand = simdjson::ondemand;

struct Visitor {
    const char *text;
    JsonTokenVisit *visit;
    void *context;
};

Status status_of(simdjson::error_code code) {
    if (code == simdjson::MEMALLOC || code == simdjson::CAPACITY) return ENTAIL_NO_MEMORY;
    return code == simdjson::SUCCESS ? ENTAIL_OK : ENTAIL_INVALID_REQUEST;
}

/* `raw` runs up to the next token. `decode` is called only for a string that has escapes. */
template <typename Decode> Status visit_token(const Visitor &visitor, std::string_view raw, Decode decode) {
    while (raw.back() == ' ' || raw.back() == '\n' || raw.back() == '\r' || raw.back() == '\t')
        raw.remove_suffix(1);
    JsonToken token = {static_cast<size_t>(raw.data() - visitor.text), raw.size(), false, nullptr, 0};
    token.has_escapes = raw[0] == '"' && raw.find('\\') != std::string_view::npos;
    if (std::string_view text; token.has_escapes && decode().get(text) == simdjson::SUCCESS) {
        token.decoded = text.data();
        token.decoded_length = text.size();
    }
    return visitor.visit(visitor.context, &token);
}

Status visit_value(const Visitor &visitor, ondemand::value &value);

Status visit_member(const Visitor &visitor, ondemand::field &member) {
    const char *key = member.key().raw() - 1;
    const std::string_view raw(key, member.value().raw_json_token().data() - key);
    TRY(visit_token(visitor, raw.substr(0, raw.rfind(':')), [&] { return member.unescaped_key(); }));
    return visit_value(visitor, member.value());
}

Status visit_value(const Visitor &visitor, ondemand::value &value) {
    const std::string_view raw = value.raw_json_token();
    const char first = raw[0];
    if (first == ',' || first == ':' || first == ']' || first == '}') return ENTAIL_INVALID_REQUEST;
    /* A string is taken even if it is not decoded, or the library would skip it as a key before a colon. */
    if (first == '"') TRY(status_of(value.get_raw_json_string().error()));
    TRY(visit_token(visitor, raw, [&] { return value.get_string(); }));
    if (first == '[') {
        for (auto item : value.get_array()) {
            TRY(status_of(item.error()));
            TRY(visit_value(visitor, item.value_unsafe()));
        }
    } else if (first == '{') {
        for (auto member : value.get_object()) {
            TRY(status_of(member.error()));
            TRY(visit_member(visitor, member.value_unsafe()));
        }
    } else {
        return ENTAIL_OK;
    }
    const JsonToken close = {};
    return visitor.visit(visitor.context, &close);
}

} // namespace

Status json_tokens_visit(char *text, size_t length, JsonTokenVisit *visit, void *context) {
    thread_local ondemand::parser kept;
    ondemand::parser large;
    ondemand::parser &parser = length <= JSON_SMALL_BYTES ? kept : large;
    ondemand::document document;
    ondemand::value root;
    if (parser.capacity() < length)
        TRY(status_of(parser.allocate(std::max<size_t>(length, JSON_SMALL_BYTES), 1)));
    simdjson::error_code code = parser.iterate(text, length, length + JSON_PADDING_BYTES).get(document);
    if (code == simdjson::UNESCAPED_CHARS) {
        /* That failure has no position. Without the characters, the string that has one can be named. */
        std::transform(text, text + length, text, [](unsigned char byte) {
            return byte >= ' ' ? byte : byte == '\n' || byte == '\r' || byte == '\t' ? ' ' : '?';
        });
        code = parser.iterate(text, length, length + JSON_PADDING_BYTES).get(document);
    }
    TRY(status_of(code));
    TRY(status_of(document.get_value().get(root)));
    return visit_value(Visitor{text, visit, context}, root);
}
