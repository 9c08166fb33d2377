#include "toml/toml.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#define TOML_HEADER_ONLY 0
#define TOML_SHARED_LIB 1
#include <toml++/toml.h>

namespace {

struct Walk {
    const char *path;
    TomlVisit *visit;
    void *context;
    Error *err;
};

Status read_file(const char *path, std::string &text, Error *err) try {
    const std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path, "rbe"), std::fclose);
    if (file != nullptr) {
        text.resize(TOML_FILE_BYTES_MAX + 1);
        text.resize(std::fread(text.data(), 1, text.size(), file.get()));
    }
    if (file == nullptr || std::ferror(file.get()) != 0) {
        const int cause = errno;
        return error_set(err, cause == ENOENT ? ENTAIL_NOT_FOUND : ENTAIL_IO, "%s: %s", path,
                         std::strerror(cause));
    }
    return ENTAIL_OK;
} catch (const std::bad_alloc &) {
    return ENTAIL_NO_MEMORY;
}

Status check_form(const char *path, std::string_view text, Error *err) {
    if (text.size() > TOML_FILE_BYTES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "%s: the file may have at most %d bytes", path,
                         TOML_FILE_BYTES_MAX);
    if (text.rfind("\xFF\xFE", 0) == 0 || text.rfind("\xFE\xFF", 0) == 0)
        return error_set(err, ENTAIL_VALIDATION, "%s: the file is UTF-16; save it as UTF-8", path);
    return ENTAIL_OK;
}

/* toml++ bounds the nesting of values, but recurses once for each part of a dotted key. */
Status check_dots(const char *path, std::string_view text, Error *err) {
    size_t line = 1;
    size_t dots = 0;
    for (const char byte : text) {
        if (byte == '\n') {
            line++;
            dots = 0;
        } else if (byte == '.' && ++dots > TOML_DOTS_IN_LINE_MAX) {
            return error_set(err, ENTAIL_VALIDATION, "%s:%zu: a line has at most %d dots", path, line,
                             TOML_DOTS_IN_LINE_MAX);
        }
    }
    return ENTAIL_OK;
}

const char *text_of(const toml::node &node) {
    const auto *text = node.as_string();
    return text != nullptr && text->get().find('\0') == std::string::npos ? text->get().c_str() : nullptr;
}

Status visit_node(const Walk &walk, const std::string &key, const toml::node &node) {
    TomlEntry entry = {key.c_str(), node.source().begin.line, TOML_OTHER, text_of(node), nullptr, 0};
    std::string digits;
    std::vector<const char *> items;
    if (entry.text != nullptr) {
        entry.kind = TOML_TEXT;
    } else if (node.is_table()) {
        entry.kind = TOML_TABLE;
    } else if (const auto *integer = node.as_integer()) {
        digits = std::to_string(integer->get());
        entry.kind = TOML_SCALAR;
        entry.text = digits.c_str();
    } else if (const auto *truth = node.as_boolean()) {
        entry.kind = TOML_SCALAR;
        entry.text = truth->get() ? "true" : "false";
    } else if (const auto *array = node.as_array()) {
        for (const toml::node &item : *array)
            if (const char *text = text_of(item)) items.push_back(text);
        if (items.size() == array->size()) entry.kind = TOML_LIST;
        entry.items = items.data();
        entry.item_count = items.size();
    }
    const Status status = walk.visit(walk.context, &entry, walk.err);
    return status == ENTAIL_OK ? status : error_wrap(walk.err, status, "%s:%u", walk.path, entry.line);
}

Status visit_table(const Walk &walk, const std::string &prefix, const toml::table &table) {
    for (const auto &[name, node] : table) {
        const std::string key = prefix + std::string(name.str());
        TRY(visit_node(walk, key, node));
        if (const auto *inner = node.as_table()) TRY(visit_table(walk, key + ".", *inner));
    }
    return ENTAIL_OK;
}

} // namespace

Status toml_parse(const char *path, const char *text, size_t length, TomlVisit *visit, void *context,
                  Error *err) {
    try {
        const std::string_view whole(text, length);
        TRY(check_form(path, whole, err));
        TRY(check_dots(path, whole, err));
        return visit_table(Walk{path, visit, context, err}, "", toml::parse(whole));
    } catch (const toml::parse_error &error) {
        return error_set(err, ENTAIL_VALIDATION, "%s:%u:%u: %s", path, error.source().begin.line,
                         error.source().begin.column, error.what());
    } catch (const std::bad_alloc &) {
        return ENTAIL_NO_MEMORY;
    }
}

Status toml_read(const char *path, TomlVisit *visit, void *context, Error *err) {
    std::string text;
    TRY(read_file(path, text, err));
    return toml_parse(path, text.data(), text.size(), visit, context, err);
}

Status settings_file_read(const char *path, Status (*use)(void *context, char *text), void *context,
                          Error *err) {
    std::string text;
    Status status = read_file(path, text, err);
    if (status == ENTAIL_OK) status = check_form(path, text, err);
    if (status == ENTAIL_OK) status = use(context, text.data());
    explicit_bzero(text.data(), text.size());
    return status;
}
