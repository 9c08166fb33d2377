#include "cli/shell/proof_tree.h"

#include <inttypes.h>

#include "base/map.h"
#include "cli/cli.h"
#include "cli/terminal.h"

enum { DEPTH_MAX = 200 }; /* Well past the server's own limit. */

typedef struct {
    const Json *json;
    bool drawn;
} Node;

typedef struct {
    FILE *out;
    Map nodes; /* By their ids, in quotes. */
    Buffer line, indent;
} Drawing;

void print_tuple(Buffer *out, const Json *row) {
    buffer_byte(out, '(');
    JSON_EACH(value, row) {
        if (value > row + 1) buffer_text(out, ", ");
        terminal_escape(out, value->text);
    }
    buffer_byte(out, ')');
}

static void put(Drawing *drawing, const char *before, const Json *object, const char *name) {
    buffer_text(&drawing->line, before);
    terminal_escape(&drawing->line, json_display(json_get(object, name)));
}

static void write_named_values(Drawing *drawing, const Json *columns, const Json *values) {
    size_t position = 0;
    JSON_EACH(value, values) {
        buffer_text(&drawing->line, position == 0 ? "{" : ", ");
        terminal_escape(&drawing->line, json_display(json_at(columns, position++)));
        buffer_text(&drawing->line, ": ");
        terminal_escape(&drawing->line, value->text);
    }
    buffer_byte(&drawing->line, '}');
}

static void write_conclusion(Drawing *drawing, const Json *node) {
    const Json *conclusion = json_get(node, "conclusion"), *columns = json_get(node, "columns");
    bool is_negation = json_is(json_get(node, "kind"), "negation");
    put(drawing, is_negation ? "!" : "", conclusion, "pred");
    if (is_negation) {
        put(drawing, columns->count > 0 ? "{" : "(", json_get(node, "negation"), "pattern");
        buffer_byte(&drawing->line, columns->count > 0 ? '}' : ')');
    } else if (columns->count > 0) {
        write_named_values(drawing, columns, json_get(conclusion, "args"));
    } else {
        print_tuple(&drawing->line, json_get(conclusion, "args"));
    }
}

static void write_reason(Drawing *drawing, const Json *node) {
    Buffer *line = &drawing->line;
    if (json_is(json_get(node, "kind"), "fact")) {
        buffer_text(line, json_is(json_get(node, "source"), "edb") ? "stored" : "derived");
    } else if (json_is(json_get(node, "kind"), "negation")) {
        buffer_text(line, "no such row");
    } else if (json_is(json_get(node, "kind"), "truncated")) {
        buffer_text(line, "derived; ask about this row to go on");
    } else if (json_is(json_get(node, "kind"), "vector_search")) {
        put(drawing, "among the ", json_get(node, "vector_search"), "k");
        put(drawing, " nearest by ", json_get(node, "vector_search"), "metric");
    } else {
        put(drawing, "by ", node, "rule_id");
        const Json *aggregate = json_get(node, "aggregate");
        if (aggregate == &JSON_ABSENT) return;
        uint64_t inputs = json_unsigned(json_get(aggregate, "contributing_count"));
        size_t samples = json_get(aggregate, "sample_inputs")->count;
        buffer_printf(line, ", over %" PRIu64 " input%s", inputs, inputs == 1 ? "" : "s");
        if (samples < inputs) buffer_printf(line, ", of which %zu follow", samples);
    }
}

static void write_other_inputs(Drawing *drawing, const Json *aggregate) {
    size_t samples = json_get(aggregate, "sample_inputs")->count;
    size_t position = 0;
    JSON_EACH(input, json_get(aggregate, "full_inputs")) {
        if (position++ < samples) continue;
        buffer_printf(&drawing->line, "%.*s   also ", BYTES_ARG(buffer_bytes(&drawing->indent)));
        print_tuple(&drawing->line, input);
        buffer_byte(&drawing->line, '\n');
    }
}

/* A node with several parents is unfolded once, or the drawing could grow exponentially. */
static void draw(Drawing *drawing, Bytes id, unsigned depth) {
    Node *node = map_get(&drawing->nodes, id);
    const Json *json = node != NULL ? node->json : &JSON_ABSENT, *children = json_get(json, "children");
    size_t left = children->count;
    bool again = node != NULL && node->drawn && left > 0;
    if (node != NULL) node->drawn = true;
    write_conclusion(drawing, json);
    buffer_printf(&drawing->line, "  %s", terminal_style(drawing->out, STYLE_FAINT));
    if (again)
        buffer_text(&drawing->line, "as above");
    else
        write_reason(drawing, json);
    buffer_printf(&drawing->line, "%s\n", terminal_style(drawing->out, STYLE_PLAIN));
    if (again || depth == DEPTH_MAX) return;
    size_t indent = drawing->indent.length;
    JSON_EACH(child, children) {
        bool is_last = --left == 0;
        buffer_printf(&drawing->line, "%.*s%s", BYTES_ARG(buffer_bytes(&drawing->indent)),
                      is_last ? "└─ " : "├─ ");
        buffer_text(&drawing->indent, is_last ? "   " : "│  ");
        draw(drawing, child->text, depth + 1);
        drawing->indent.length = indent;
    }
    write_other_inputs(drawing, json_get(json, "aggregate"));
}

static Status draw_tree(Drawing *drawing, const Json *tree) {
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    JSON_EACH_KEY(id, json_get(tree, "nodes")) {
        Node *node = arena_copy(&arena, &(Node){.json = json_next(id)}, sizeof *node);
        TRY_ALLOC(node);
        TRY(map_put(&drawing->nodes, id->text, node));
    }
    JSON_EACH(id, json_get(tree, "roots")) {
        const Node *root = map_get(&drawing->nodes, id->text);
        if (root != NULL && !json_is(json_get(root->json, "kind"), "why_not")) draw(drawing, id->text, 0);
    }
    TRY(buffer_status(&drawing->indent));
    TRY(buffer_status(&drawing->line));
    if (drawing->line.length > 0) (void)fprintf(drawing->out, "\n%.*s", BYTES_ARG(drawing->line));
    return ENTAIL_OK;
}

Status proof_tree_print(FILE *out, const Json *tree) {
    Memory *memory = cli_memory();
    Drawing drawing = {out, map_make(memory), buffer_make(memory), buffer_make(memory)};
    Status status = draw_tree(&drawing, tree);
    buffer_free(&drawing.line);
    buffer_free(&drawing.indent);
    map_free(&drawing.nodes);
    return status;
}
