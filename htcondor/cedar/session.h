/* The start of a command: the two sides agree on security, authenticate, and turn on encryption. */
#pragma once

#include "htcondor/cedar/access.h"
#include "htcondor/cedar/ads.h"

#define FAMILY_USER "condor@family"

/* A session that its maker hands out ready-made, as "ID#[SETTINGS]KEY". */
typedef struct {
    char *id;
    CedarKey key;
} SharedSession;

/* NULL unless the text is such a session, and for AES. */
SharedSession *shared_session_parse(const char *capability);
void shared_session_free(SharedSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedSession, shared_session_free)

typedef struct {
    const char *address;
    const char *capability; /* of a match session, which is tried first; may be NULL */
    double timeout;
} Callee;

/* Connects and starts a command, in the session of an earlier call if there is one. The caller goes on with
 * the command's own part. Further commands on the stream are a number at the start of a message. */
CedarStream *cedar_call(const Security *security, const Callee *callee, CedarCommand command, GError **error);
/* The same in the master's session, if that is not NULL. As in HTCondor, no setting restricts it. */
CedarStream *cedar_call_family(const Security *security, const Callee *callee, const SharedSession *family,
                               CedarCommand command, GError **error);

typedef struct {
    AccessLevel level;   /* whose SEC_* settings apply */
    unsigned also;       /* a bit for each other level that may give the command */
    bool open_to_family; /* so harmless that naming the master's family session is enough */
    bool has_data;       /* the client sends a message before the command has any effect */
} Clearance;

typedef struct {
    const Security *security;
    const Clearance *(*clearance_of)(int64_t command); /* NULL for an unknown command */
    const char *shared_port_id;                        /* may be NULL */
    const SharedSession *family;                       /* may be NULL */
    int64_t (*command_at)(size_t place);               /* lists the known commands, and then gives -1 */
} CedarServerRules;

/* The server's side. False, with the stream failed, unless the peer may give the command. */
bool cedar_admit(CedarStream *stream, const CedarServerRules *rules, CedarPeer *peer, int64_t *command);

/* Whether an admitted peer has a level: ALLOW_* lets it in, and its connection is as secure as SEC_* asks. */
bool cedar_has_level(const CedarStream *stream, const Security *security, AccessLevel level,
                     const CedarPeer *peer);

/* What both sides put in their first message. */
AdBuilder *session_opening_new(void);
void session_add_nonce(AdBuilder *builder);
void session_add_lifetime(AdBuilder *builder, SessionLifetime lifetime);
/* The shorter of one's own and that in the peer's first message. */
SessionLifetime session_agree_on_lifetime(SessionLifetime own, const Ad *theirs);
