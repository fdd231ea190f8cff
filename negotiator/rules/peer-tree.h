/* The idle peers in a tree, for finding one that a term is true of and whose jobs are small enough, where
 * there are too many to ask each. */
#pragma once

#include "negotiator/rules/peers.h"
#include "negotiator/rules/support.h"

typedef struct PeerTree PeerTree;

/* `name` is the place among the peers' names of the one to sort by, or -1 to sort by memory. */
PeerTree *peer_tree_new(const RuleContext *context, const GPtrArray *peers, int name);

typedef bool (*PeerTest)(JobPeer *peer, void *data);

/* Whether `test` is true of some peer. It is not asked of those that the subject's AntiAffinity is known to
 * be false of, nor of those whose jobs are all too large for the room. */
bool peer_tree_any(const PeerTree *tree, const JobPeer *subject, Size room, PeerTest test, void *data);
