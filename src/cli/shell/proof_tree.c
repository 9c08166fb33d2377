#include "cli/shell/proof_tree.h"

#include <inttypes.h>

#include "base/map.h"
#include "cli/cli.h"
#include "cli/fields.h"
#include "cli/terminal.h"

enum { DEPTH_MAX = 200 }; /* Well past the server's own limit. */

typedef struct {
    Bytes json;
    bool drawn;
} Node;

typedef struct {
    FILE *out;
    Arena arena;
    Map nodes; /* By their ids, in quotes. */
    Buffer line, indent;
} Drawing;

void print_tuple(Buffer *out, Bytes row) {
    buffer_byte(out, '(');
    JsonWalk walk = items_of(row);
    Bytes value;
    for (size_t i = 0; json_next_item(&walk, &value); i++) {
        if (i > 0) buffer_text(out, ", ");
        terminal_escape(out, value);
    }
    buffer_byte(out, ')');
}

static void put(Drawing *drawing, const char *before, Bytes object, const char *name) {
    buffer_text(&drawing->line, before);
    terminal_escape(&drawing->line, value_text(&drawing->arena, field(object, name)));
}

static void write_conclusion(Drawing *drawing, Bytes node) {
    Bytes conclusion = field(node, "conclusion");
    bool is_negation = field_is(node, "kind", "negation");
    put(drawing, is_negation ? "!" : "", conclusion, "pred");
    if (is_negation) {
        put(drawing, "(", field(node, "negation"), "pattern");
        buffer_byte(&drawing->line, ')');
    } else {
        print_tuple(&drawing->line, field(conclusion, "args"));
    }
}

static void write_reason(Drawing *drawing, Bytes node) {
    Buffer *line = &drawing->line;
    if (field_is(node, "kind", "fact")) {
        buffer_text(line, field_is(node, "source", "edb") ? "stored" : "derived");
    } else if (field_is(node, "kind", "negation")) {
        buffer_text(line, "no such row");
    } else if (field_is(node, "kind", "truncated")) {
        buffer_text(line, "derived; ask about this row to go on");
    } else if (field_is(node, "kind", "vector_search")) {
        put(drawing, "among the ", field(node, "vector_search"), "k");
        put(drawing, " nearest by ", field(node, "vector_search"), "metric");
    } else {
        put(drawing, "by ", node, "rule_id");
        Bytes aggregate = field(node, "aggregate");
        if (aggregate.length == 0) return;
        uint64_t inputs = field_number(aggregate, "contributing_count");
        size_t samples = item_count(field(aggregate, "sample_inputs"));
        buffer_printf(line, ", over %" PRIu64 " input%s", inputs, inputs == 1 ? "" : "s");
        if (samples < inputs) buffer_printf(line, ", of which %zu follow", samples);
    }
}

static void write_other_inputs(Drawing *drawing, Bytes aggregate) {
    JsonWalk walk = items_of(field(aggregate, "full_inputs"));
    size_t samples = item_count(field(aggregate, "sample_inputs"));
    Bytes input;
    for (size_t i = 0; json_next_item(&walk, &input); i++) {
        if (i < samples) continue;
        buffer_printf(&drawing->line, "%.*s   also ", BYTES_ARG(buffer_bytes(&drawing->indent)));
        print_tuple(&drawing->line, input);
        buffer_byte(&drawing->line, '\n');
    }
}

/* A node with several parents is unfolded once, or the drawing could grow exponentially. */
static void draw(Drawing *drawing, Bytes id, unsigned depth) {
    Node *node = map_get(&drawing->nodes, id);
    Bytes json = node != NULL ? node->json : bytes_of(""), children = field(json, "children"), child;
    size_t left = item_count(children);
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
    for (JsonWalk walk = items_of(children); json_next_item(&walk, &child); drawing->indent.length = indent) {
        bool is_last = --left == 0;
        buffer_printf(&drawing->line, "%.*s%s", BYTES_ARG(buffer_bytes(&drawing->indent)),
                      is_last ? "└─ " : "├─ ");
        buffer_text(&drawing->indent, is_last ? "   " : "│  ");
        draw(drawing, child, depth + 1);
    }
    write_other_inputs(drawing, field(json, "aggregate"));
}

static Status draw_tree(Drawing *drawing, Bytes tree) {
    JsonWalk walk = json_walk_object(field(tree, "nodes"));
    for (Bytes id, json; json_next_member(&walk, &id, &json);) {
        Node *node = arena_copy(&drawing->arena, &(Node){.json = json}, sizeof *node);
        TRY_ALLOC(node);
        TRY(map_put(&drawing->nodes, id, node));
    }
    walk = items_of(field(tree, "roots"));
    for (Bytes id; json_next_item(&walk, &id);) {
        const Node *root = map_get(&drawing->nodes, id);
        if (root != NULL && !field_is(root->json, "kind", "why_not")) draw(drawing, id, 0);
    }
    TRY(buffer_status(&drawing->indent));
    TRY(buffer_status(&drawing->line));
    if (drawing->line.length > 0) (void)fprintf(drawing->out, "\n%.*s", BYTES_ARG(drawing->line));
    return ENTAIL_OK;
}

Status proof_tree_print(FILE *out, Bytes tree) {
    Memory *memory = cli_memory();
    Drawing drawing = {out, arena_make(memory), map_make(memory), buffer_make(memory), buffer_make(memory)};
    Status status = draw_tree(&drawing, tree);
    buffer_free(&drawing.line);
    buffer_free(&drawing.indent);
    map_free(&drawing.nodes);
    arena_free(&drawing.arena);
    return status;
}
