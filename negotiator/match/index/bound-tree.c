/* A treap: in order of rank from left to right, and with no node heavier than its parent. Weights are random,
 * so a change costs about the logarithm of the size. Each node knows the most of each resource in its
 * subtree, and a search passes over the subtrees that lack one. */
#include "negotiator/match/index/bound-tree.h"

static BoundNode **link_to(BoundNode **root, const BoundNode *node)
{
    return node->parent == NULL ? root : &node->parent->children[node->parent->children[1] == node];
}

/* Returns whether it has narrowed. */
static bool work_out_widest(BoundNode *node)
{
    const RoundedRoom before = node->widest;
    node->widest = node->bound.room;
    for (size_t side = 0; side < 2; side++)
        if (node->children[side] != NULL)
            room_widen(&node->widest, &node->children[side]->widest);
    return !room_covers(&node->widest, &before);
}

static void rotate_up(BoundNode **root, BoundNode *node)
{
    BoundNode *parent = node->parent;
    bool side = parent->children[1] == node;
    *link_to(root, parent) = node;
    node->parent = parent->parent;
    parent->children[side] = node->children[!side];
    if (parent->children[side] != NULL)
        parent->children[side]->parent = parent;
    node->children[!side] = parent;
    parent->parent = node;
    node->widest = parent->widest;
    work_out_widest(parent);
}

void bound_tree_insert(BoundNode **root, BoundNode *node, uint32_t random)
{
    const Bound *bound = &node->bound;
    BoundNode *parent = NULL, **link = root;
    while (*link != NULL) {
        parent = *link;
        room_widen(&parent->widest, &bound->room);
        int order = compare_ranks(bound->ranks, parent->bound.ranks);
        link = &parent->children[order != 0 ? order > 0 : bound->pslot >= parent->bound.pslot];
    }
    *node = (BoundNode){.bound = *bound, .widest = bound->room, .parent = parent, .weight = random};
    *link = node;
    while (node->parent != NULL && node->weight > node->parent->weight)
        rotate_up(root, node);
}

void bound_tree_remove(BoundNode **root, BoundNode *node)
{
    const BoundNode *first_parent = node->parent;
    while (node->children[0] != NULL && node->children[1] != NULL)
        rotate_up(root, node->children[node->children[1]->weight > node->children[0]->weight]);
    BoundNode *heir = node->children[node->children[0] == NULL];
    *link_to(root, node) = heir;
    if (heir != NULL)
        heir->parent = node->parent;
    /* Those that were rotated above it still count its room, even where the one below has not narrowed. */
    BoundNode *above = node->parent;
    for (; above != first_parent; above = above->parent)
        work_out_widest(above);
    while (above != NULL && work_out_widest(above))
        above = above->parent;
}

const BoundNode *bound_tree_first(const BoundNode *root, const RoundedRoom *least)
{
    for (const BoundNode *node = root; node != NULL && room_covers(&node->widest, least);
         node = node->children[1]) {
        const BoundNode *earlier = bound_tree_first(node->children[0], least);
        if (earlier != NULL)
            return earlier;
        if (room_covers(&node->bound.room, least))
            return node;
    }
    return NULL;
}

const BoundNode *bound_tree_next(const BoundNode *node, const RoundedRoom *least)
{
    for (;;) {
        const BoundNode *later = bound_tree_first(node->children[1], least);
        if (later != NULL)
            return later;
        while (node->parent != NULL && node->parent->children[1] == node)
            node = node->parent;
        node = node->parent;
        if (node == NULL || room_covers(&node->bound.room, least))
            return node;
    }
}
