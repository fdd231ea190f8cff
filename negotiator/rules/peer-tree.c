/* Node 1 is the root, and node n has the children 2n and 2n + 1, each with half of its peers. A node has the
 * ranges of its peers' attributes and the least size of their jobs, so a search passes over it whole. */
#include "negotiator/rules/peer-tree.h"

enum {
    PEERS_PER_LEAF = 8
};

typedef struct {
    double key;
    Size least;
    JobPeer *peer;
} TreeEntry;

struct PeerTree {
    GArray *entries;
    uint32_t name_count;
    Size *least;   /* by node */
    Range *ranges; /* by node, then name */
};

/* A node and its stretch of the entries. */
typedef struct {
    size_t index;
    guint first, end;
} Node;

static bool is_leaf(Node node)
{
    return node.end - node.first <= PEERS_PER_LEAF;
}

static Node child(Node node, bool second)
{
    guint middle = node.first + (node.end - node.first) / 2;
    return (Node){2 * node.index + second, second ? middle : node.first, second ? node.end : middle};
}

static Range *ranges_at(const PeerTree *tree, Node node)
{
    return &tree->ranges[node.index * tree->name_count];
}

static void take_in(const PeerTree *tree, Node node, Size least, const Range *ranges)
{
    tree->least[node.index] = size_least(tree->least[node.index], least);
    for (uint32_t i = 0; i < tree->name_count; i++)
        ranges_at(tree, node)[i] = range_union(ranges_at(tree, node)[i], ranges[i]);
}

static void summarise(const PeerTree *tree, Node node)
{
    tree->least[node.index] = (Size){INFINITY, INFINITY};
    for (uint32_t i = 0; i < tree->name_count; i++)
        ranges_at(tree, node)[i] = NO_VALUES;
    for (guint i = node.first; is_leaf(node) && i < node.end; i++) {
        const TreeEntry *entry = &g_array_index(tree->entries, TreeEntry, i);
        take_in(tree, node, entry->least, entry->peer->ranges);
    }
    for (int second = 0; !is_leaf(node) && second <= 1; second++) {
        Node part = child(node, second);
        summarise(tree, part);
        take_in(tree, node, tree->least[part.index], ranges_at(tree, part));
    }
}

static int compare_entries(const void *left, const void *right)
{
    const TreeEntry *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

PeerTree *peer_tree_new(const RuleContext *context, const GPtrArray *peers, int name)
{
    PeerTree *tree = context_new0(context, PeerTree, 1);
    tree->entries = context_array(context, sizeof(TreeEntry));
    for (guint i = 0; i < peers->len; i++) {
        TreeEntry entry = {.least = {INFINITY, INFINITY}, .peer = peers->pdata[i]};
        const GPtrArray *runs = entry.peer->runs;
        if (runs == NULL)
            continue;
        for (guint r = 0; r < runs->len; r++)
            entry.least = size_least(entry.least,
                                     job_size(context->evaluator, ((const JobRun *)runs->pdata[r])->jobs[0]));
        entry.key = name >= 0 ? entry.peer->ranges[name].least : entry.least.memory;
        tree->name_count = entry.peer->value_count;
        g_array_append_val(tree->entries, entry);
    }
    g_array_sort(tree->entries, compare_entries);
    size_t node_limit = (size_t)2 << g_bit_storage(tree->entries->len / PEERS_PER_LEAF);
    tree->least = context_new0(context, Size, node_limit);
    tree->ranges = context_new0(context, Range, node_limit * MAX(tree->name_count, 1));
    summarise(tree, (Node){1, 0, tree->entries->len});
    return tree;
}

typedef struct {
    const PeerTree *tree;
    const JobPeer *subject;
    Size room;
    PeerTest test;
    void *data;
} TreeSearch;

static bool any_under(const TreeSearch *search, Node node)
{
    const PeerTree *tree = search->tree;
    const RangeTest *ranges = search->subject->terms[ANTI_AFFINITY].ranges;
    if (size_copies(search->room, tree->least[node.index]) < 1 ||
        (ranges != NULL && !range_test_may_hold(ranges, search->subject->ranges, ranges_at(tree, node))))
        return false;
    if (!is_leaf(node))
        return any_under(search, child(node, false)) || any_under(search, child(node, true));
    for (guint i = node.first; i < node.end; i++) {
        const TreeEntry *entry = &g_array_index(tree->entries, TreeEntry, i);
        if (!(size_copies(search->room, entry->least) < 1) && search->test(entry->peer, search->data))
            return true;
    }
    return false;
}

bool peer_tree_any(const PeerTree *tree, const JobPeer *subject, Size room, PeerTest test, void *data)
{
    return tree->entries->len > 0 &&
           any_under(&(TreeSearch){tree, subject, room, test, data}, (Node){1, 0, tree->entries->len});
}
