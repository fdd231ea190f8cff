/* The commands of HTCondor's tools and daemons. */
#include "classad/literal.h"
#include "htcondor/account-edits.h"
#include "htcondor/fetch-log.h"
#include "htcondor/reports.h"
#include "negotiator/accountant/leases.h"
#include "negotiator/rules/rules.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    CLIENT_SILENCE = 20,
    CLIENT_TOTAL_TIME = 300,
};

typedef struct Handler Handler;

typedef struct {
    Negotiator *negotiator;
    Setup *setup;
    CedarStream *stream;
    const CedarPeer *peer;
    const Handler *handler;
} CommandCall;

typedef enum {
    OPERAND_NONE,
    OPERAND_NAME,
    OPERAND_NAME_AND_INTEGER,
    OPERAND_NAME_AND_REAL,
} OperandKind;

struct Handler {
    CedarCommand command;
    Clearance clearance;
    void (*serve)(const CommandCall *call);
    /* For edits. */
    AccountEdit edit;
    OperandKind operands;
    LeaseKind lease;
    const char *option; /* of condor_userprio */
};

static void do_nothing(G_GNUC_UNUSED const CommandCall *call)
{
}

static void reschedule(const CommandCall *call)
{
    negotiator_ask_for_cycle(call->negotiator);
}

static void reconfigure(const CommandCall *call)
{
    negotiator_reconfigure(call->negotiator);
}

/* Besides administrators, a map may let users set the factors of accounts whose names start a certain way. */
static bool may_set_factor(const CommandCall *call, const char *account, GError **error)
{
    if (cedar_has_level(call->stream, call->setup->security, LEVEL_ADMINISTRATOR, call->peer))
        return true;
    const Expr *arguments[] = {expr_from_string("PRIORITY_FACTOR_AUTHORIZATION"),
                               expr_from_string(peer_user(call->peer))};
    g_autoptr(ConstExpr) lookup = expr_new_call(NAME("userMap"), arguments, G_N_ELEMENTS(arguments));
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(0, config_user_maps(call->setup->config));
    Value mapped = evaluate(evaluator, lookup, NULL, NULL);
    bool listed = call->peer->user != NULL && mapped.type == VALUE_STRING;
    g_auto(GStrv) prefixes = macro_split_list(listed ? mapped.string : "");
    for (char **prefix = prefixes; *prefix != NULL; prefix++)
        if (g_str_has_prefix(account, *prefix))
            return true;
    return CEDAR_REFUSE(
        error, SECURITY,
        "%s is no administrator, and PRIORITY_FACTOR_AUTHORIZATION does not give it this account",
        peer_user(call->peer));
}

static void edit(const CommandCall *call)
{
    const Handler *handler = call->handler;
    CedarStream *stream = call->stream;
    g_autofree char *name = g_strdup(handler->operands != OPERAND_NONE ? cedar_get_string(stream, NULL) : "");
    double value = handler->operands == OPERAND_NAME_AND_REAL      ? cedar_get_real(stream)
                   : handler->operands == OPERAND_NAME_AND_INTEGER ? (double)cedar_get_integer(stream)
                                                                   : 0;
    if (handler->operands != OPERAND_NONE && !cedar_get_end(stream))
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *who = peer_describe(call->peer);
    AccountChange change = {CHANGE_EDIT, name, handler->edit, .value = value};
    if ((handler->edit != EDIT_FACTOR || may_set_factor(call, name, &error)) &&
        negotiator_change_account(call->negotiator, &change, &error))
        g_message("%s: %s %s %g", who, handler->option, name, value);
    else
        g_warning("%s: %s %.200s failed: %s", who, handler->option, name, error->message);
    if (handler->edit != EDIT_FACTOR)
        return;
    AdBuilder *answer = ad_builder_new(NULL);
    ad_builder_set(answer, NAME("ErrorCode"), value_integer(error != NULL));
    if (error != NULL)
        ad_builder_set_string(answer, NAME("ErrorString"), error->message);
    cedar_put_last_ad(stream, answer);
}

static bool read_lease_request(const Ad *request, AccountChange *change, GError **error)
{
    const char *action = literal_text(request, NAME("Action")), *figure = lease_terms[change->lease].figure;
    change->name = literal_text(request, NAME("Submitter"));
    change->value = literal_number_or(request, name_permanent(figure), NAN);
    change->seconds = literal_integer(request, NAME("Duration"));
    change->action = g_ascii_strcasecmp(action, "cancel") == 0 ? CHANGE_CANCEL_LEASE : CHANGE_START_LEASE;
    return change->action == CHANGE_CANCEL_LEASE || g_ascii_strcasecmp(action, "set") == 0 ||
           CEDAR_REFUSE(error, INVALID, "the Action must be set or cancel");
}

static void manage_lease(const CommandCall *call)
{
    g_autoptr(ConstAd) request = cedar_get_last_ad(call->stream);
    if (!cedar_check(call->stream, NULL))
        return;
    AccountChange change = {.lease = call->handler->lease};
    g_autoptr(GError) error = NULL;
    g_autofree char *who = peer_describe(call->peer);
    const char *noun = lease_terms[change.lease].noun;
    if (!read_lease_request(request, &change, &error) ||
        !negotiator_change_account(call->negotiator, &change, &error))
        g_warning("%s: a request for a lease on a %s failed: %.2000s", who, noun, error->message);
    else if (change.action == CHANGE_CANCEL_LEASE)
        g_message("%s: cancelled the lease on the %s of %s", who, noun, change.name);
    else
        g_message("%s: set the %s of %s to %g for %" G_GINT64_FORMAT " s", who, noun, change.name,
                  change.value, change.seconds);
    AdBuilder *answer = ad_builder_new(NULL);
    ad_builder_set(answer, NAME("Success"), value_boolean(error == NULL));
    ad_builder_set_string(answer, NAME("ErrorString"), error != NULL ? error->message : "");
    cedar_put_last_ad(call->stream, answer);
}

static GPtrArray *accounts_for(const Negotiator *negotiator, const Ad *query)
{
    GPtrArray *ads = negotiator_accounting_ads(negotiator);
    const GPtrArray *notes = ledger_notes(negotiator->ledger, rule_scarcity.name);
    bool wants_demand = ad_lookup(query, NAME("SendScarcityDemand")) != NULL;
    for (guint i = 0; wants_demand && notes != NULL && i < notes->len; i++)
        g_ptr_array_add(ads, (gpointer)ad_ref(notes->pdata[i]));
    return ads;
}

static GPtrArray *current_ads(const CommandCall *call, const Ad *query)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->negotiator->lock);
    if (call->handler->command == CEDAR_QUERY_ACCOUNTS)
        return accounts_for(call->negotiator, query);
    GPtrArray *ads = ad_array_new();
    g_ptr_array_add(ads, (gpointer)negotiator_own_ad(call->negotiator));
    return ads;
}

/* A projection is passed over: it only saves bytes, and these ads are small. */
static void answer_query(const CommandCall *call)
{
    g_autoptr(ConstAd) query = cedar_get_last_ad(call->stream);
    const Expr *constraint = ad_lookup(query, NAME("Requirements"));
    int64_t left = literal_integer_or(query, NAME("LimitResults"), 0);
    g_autoptr(GPtrArray) ads = current_ads(call, query);
    g_autoptr(Evaluator) evaluator =
        evaluator_new_with_maps(time(NULL), config_user_maps(call->setup->config));
    for (guint i = 0; i < ads->len; i++) {
        evaluator_reset(evaluator);
        Scope scope = {.ad = ads->pdata[i]};
        if (constraint != NULL && !value_is_true(evaluate(evaluator, constraint, &scope, &scope)))
            continue;
        cedar_put_integer(call->stream, true);
        cedar_put_ad(call->stream, scope.ad, NULL, AD_PUBLIC);
        if (left > 0 && --left == 0)
            break;
    }
    cedar_put_lone_integer(call->stream, false);
}

static void send_report(const CommandCall *call, const Ad *report)
{
    cedar_put_ad(call->stream, report, NULL, AD_WITHOUT_TYPES);
    cedar_put_end(call->stream);
    ad_unref(report);
}

static void send_priorities(const CommandCall *call)
{
    Negotiator *negotiator = call->negotiator;
    g_mutex_lock(&negotiator->lock);
    g_autoptr(GPtrArray) accounts = negotiator_accounting_ads(negotiator);
    g_autoptr(Setup) setup = setup_ref(negotiator->setup);
    g_mutex_unlock(&negotiator->lock);
    bool rolled_up = call->handler->command == CEDAR_GET_PRIORITIES_ROLLED_UP;
    send_report(call, report_priorities(accounts, setup->policy->groups, rolled_up));
}

static void send_resources(const CommandCall *call)
{
    g_autofree char *submitter = g_strdup(cedar_get_string(call->stream, NULL));
    cedar_get_end(call->stream);
    g_mutex_lock(&call->negotiator->lock);
    const Ad *report = report_resources(call->negotiator->occupied, submitter);
    g_mutex_unlock(&call->negotiator->lock);
    send_report(call, report);
}

static void send_knob_names(const CommandCall *call, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) names = config_names(call->setup->config);
    bool found = false;
    for (char **name = names; regex != NULL && *name != NULL; name++) {
        if (g_regex_match(regex, *name, 0, NULL)) {
            cedar_put_string(call->stream, *name);
            found = true;
        }
    }
    if (!found)
        cedar_put_string(call->stream, regex != NULL ? "" : "!error:regex:0: it does not compile");
}

static void send_knob(const CommandCall *call, const char *name)
{
    const Config *config = call->setup->config;
    const char *raw = config_raw_value(config, name);
    g_autofree char *value = raw != NULL ? config_expand(config, name, NULL) : NULL;
    cedar_put_string(call->stream, value);
    if (value == NULL)
        return;
    g_autofree char *definition = g_strconcat(name, " = ", raw, NULL), *origin = config_origin(config, name);
    cedar_put_string(call->stream, definition);
    cedar_put_string(call->stream, config_is_set(config, name) ? origin : "<Default>");
    cedar_put_string(call->stream, NULL); /* the default */
    cedar_put_string(call->stream, "0");  /* how often it was used */
}

static void send_plain_config(const CommandCall *call)
{
    g_autofree char *value = config_expand(call->setup->config, cedar_get_string(call->stream, NULL), NULL);
    cedar_get_end(call->stream);
    cedar_put_string(call->stream, value != NULL && *value != '\0' ? value : "Not defined");
    cedar_put_end(call->stream);
}

static void send_config(const CommandCall *call)
{
    g_autofree char *question = g_strdup(cedar_get_string(call->stream, NULL));
    cedar_get_end(call->stream);
    const char *colon = strchr(question, ':');
    if (g_str_has_prefix(question, "?names"))
        send_knob_names(call, colon != NULL ? colon + 1 : "");
    else if (*question == '?')
        cedar_put_string(call->stream, "!error:unsup:1: Haggle does not answer this");
    else
        send_knob(call, question);
    cedar_put_end(call->stream);
}

/* The master starts it again, unless it was told to turn it off. */
static void stop(const CommandCall *call)
{
    g_autofree char *who = peer_describe(call->peer);
    g_message("%s: stop", who);
    kill(getpid(), call->handler->command == CEDAR_OFF_FAST ? SIGQUIT : SIGTERM);
}

static void send_log(const CommandCall *call)
{
    fetch_log_serve(call->stream, call->setup);
}

#define NEEDS(access) .clearance.level = LEVEL_##access
#define EDITS(access, kind, form, flag)                                                                      \
    NEEDS(access), .clearance.has_data = OPERAND_##form != OPERAND_NONE, .serve = edit, .edit = EDIT_##kind, \
                   .operands = OPERAND_##form, .option = flag

static const Handler handlers[] = {
    {CEDAR_RESCHEDULE,
     .clearance = {LEVEL_DAEMON, 1U << LEVEL_ADVERTISE_SCHEDD | 1U << LEVEL_ADMINISTRATOR,
                   .open_to_family = true},
     .serve = reschedule},
    {CEDAR_RECONFIG, NEEDS(ADMINISTRATOR), .serve = reconfigure},
    {CEDAR_RECONFIG_FULL, NEEDS(ADMINISTRATOR), .serve = reconfigure},
    {CEDAR_OFF_GRACEFUL, NEEDS(ADMINISTRATOR), .serve = stop},
    {CEDAR_OFF_FAST, NEEDS(ADMINISTRATOR), .serve = stop},
    {CEDAR_OFF_PEACEFUL, NEEDS(ADMINISTRATOR), .serve = stop},
    {CEDAR_OFF_FORCEFUL, NEEDS(ADMINISTRATOR), .serve = stop},
    {CEDAR_SET_PEACEFUL, NEEDS(ADMINISTRATOR), .serve = do_nothing},
    {CEDAR_SET_FORCEFUL, NEEDS(ADMINISTRATOR), .serve = do_nothing},
    {CEDAR_FETCH_LOG, NEEDS(ADMINISTRATOR), .clearance.has_data = true, .serve = send_log},
    {CEDAR_PLAIN_CONFIG_VALUE, NEEDS(READ), .serve = send_plain_config},
    {CEDAR_CONFIG_VALUE, NEEDS(READ), .serve = send_config},
    {CEDAR_QUERY_NEGOTIATORS, NEEDS(READ), .serve = answer_query},
    {CEDAR_QUERY_ACCOUNTS, NEEDS(READ), .serve = answer_query},
    {CEDAR_GET_PRIORITIES, NEEDS(READ), .serve = send_priorities},
    {CEDAR_GET_PRIORITIES_ROLLED_UP, NEEDS(READ), .serve = send_priorities},
    {CEDAR_GET_RESOURCES, NEEDS(READ), .serve = send_resources},
    {CEDAR_SET_FACTOR, EDITS(WRITE, FACTOR, NAME_AND_REAL, "-setfactor"),
     .clearance.also = 1U << LEVEL_ADMINISTRATOR},
    {CEDAR_SET_PRIORITY, EDITS(ADMINISTRATOR, REAL_PRIORITY, NAME_AND_REAL, "-setprio")},
    {CEDAR_SET_CEILING, EDITS(ADMINISTRATOR, CEILING, NAME_AND_INTEGER, "-setceiling")},
    {CEDAR_SET_FLOOR, EDITS(ADMINISTRATOR, FLOOR, NAME_AND_INTEGER, "-setfloor")},
    {CEDAR_LEASE_FACTOR, NEEDS(ADMINISTRATOR), .serve = manage_lease, .lease = LEASE_FACTOR},
    {CEDAR_LEASE_CEILING, NEEDS(ADMINISTRATOR), .serve = manage_lease, .lease = LEASE_CEILING},
    {CEDAR_LEASE_FLOOR, NEEDS(ADMINISTRATOR), .serve = manage_lease, .lease = LEASE_FLOOR},
    {CEDAR_SET_ACCUMULATED_USAGE, EDITS(ADMINISTRATOR, ACCUMULATED_USAGE, NAME_AND_REAL, "-setaccum")},
    {CEDAR_SET_FIRST_USAGE, EDITS(ADMINISTRATOR, FIRST_USAGE, NAME_AND_INTEGER, "-setbegin")},
    {CEDAR_SET_LAST_USAGE, EDITS(ADMINISTRATOR, LAST_USAGE, NAME_AND_INTEGER, "-setlast")},
    {CEDAR_RESET_USAGE, EDITS(ADMINISTRATOR, RESET_USAGE, NAME, "-resetusage")},
    {CEDAR_RESET_ALL_USAGE, EDITS(ADMINISTRATOR, RESET_ALL, NONE, "-resetall")},
    {CEDAR_DELETE_USER, EDITS(ADMINISTRATOR, DELETE, NAME, "-delete")},
    {CEDAR_NOP, NEEDS(READ), .serve = do_nothing},
    {CEDAR_NOP_READ, NEEDS(READ), .serve = do_nothing},
    {CEDAR_NOP_WRITE, NEEDS(WRITE), .serve = do_nothing},
    {CEDAR_NOP_ADMINISTRATOR, NEEDS(ADMINISTRATOR), .serve = do_nothing},
    {CEDAR_NOP_DAEMON, NEEDS(DAEMON), .serve = do_nothing},
};

static const Handler *find_handler(int64_t command)
{
    for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
        if (handlers[i].command == command)
            return &handlers[i];
    return NULL;
}

static const Clearance *clearance_of(int64_t command)
{
    const Handler *handler = find_handler(command);
    return handler != NULL ? &handler->clearance : NULL;
}

static int64_t command_at(size_t place)
{
    return place < G_N_ELEMENTS(handlers) ? (int64_t)handlers[place].command : -1;
}

static void confirm_access(const CommandCall *call)
{
    AdBuilder *answer = ad_builder_new(NULL);
    ad_builder_set(answer, NAME("AuthorizationSucceeded"), value_boolean(true));
    cedar_put_last_ad(call->stream, answer);
}

void negotiator_serve(gpointer connection, gpointer data)
{
    Negotiator *negotiator = data;
    g_autoptr(GSocket) socket = connection;
    g_autoptr(GError) error = NULL;
    g_autoptr(CedarStream) stream = cedar_listener_open(negotiator->listener, socket, &error);
    if (stream == NULL) {
        g_warning("%s", error->message);
        return;
    }
    g_autoptr(Setup) setup = negotiator_setup(negotiator);
    CedarServerRules rules = {setup->security, clearance_of,
                              cedar_listener_shared_port_id(negotiator->listener), negotiator->family,
                              command_at};
    g_auto(CedarPeer) peer = {0};
    int64_t command = 0;
    if (cedar_admit(stream, &rules, &peer, &command)) {
        cedar_set_timeouts(stream, CLIENT_SILENCE, CLIENT_TOTAL_TIME);
        CommandCall call = {negotiator, setup, stream, &peer, find_handler(command)};
        (command == CEDAR_SECURITY_QUERY ? confirm_access : call.handler->serve)(&call);
        cedar_flush(stream);
    }
    if (!cedar_check(stream, &error)) {
        g_autofree char *who = peer_describe(&peer);
        g_warning("%s: %s", who, error->message);
    }
}
