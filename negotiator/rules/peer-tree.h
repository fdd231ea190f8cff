/* The idle peers, kept up from one cycle to the next. They are in a tree, for finding one that a term is true
 * of and whose jobs are small enough, where there are too many to ask each. */
#pragma once

#include "negotiator/rules/peers.h"

typedef struct PeerTree PeerTree;

/* A pool has at most one at a time. */
PeerTree *peer_tree_new(void);
void peer_tree_free(PeerTree *idle);

/* Sets `runs` and `least` of the peers of each submitter whose queue may have changed since the last call. */
void peer_tree_update(PeerTree *idle, const RuleContext *context,
                      JobPeer *(*peer_of)(Peers *peers, const Job *job), Peers *peers);
size_t peer_tree_idle_count(const PeerTree *idle);
/* How many times a peer has become idle, or has got a smaller job. Each takes memory. */
size_t peer_tree_arrivals(const PeerTree *idle);

/* See peers_any_idle(). */
bool peer_tree_any(PeerTree *idle, const JobPeer *subject, Size room, PeerTest test, void *data);
