#include "server/daemon.h"

#include "build-config.h"
#include "server/accounts.h"
#include "server/actions.h"
#include "server/advertised.h"
#include "server/cycles.h"
#include "server/event-outbox.h"
#include "server/finishes.h"
#include "server/operand-errors.h"
#include "server/progress.h"
#include "server/queries.h"
#include "server/streams.h"
#include "server/submissions.h"
#include "server/waiters.h"

struct Daemon {
    DaemonOptions options;
    Service *service;
    Server *server;
    pthread_mutex_t reconfiguring;
};

typedef struct {
    Session session;
    Daemon *daemon;
} DaemonSession;

static bool reconfigure(Daemon *daemon, GError **error)
{
    g_autoptr(Settings) old = service_settings(daemon->service);
    g_autoptr(Settings) settings = settings_load(&daemon->options.config, error);
    if (settings == NULL)
        return false;
    if (settings->listen != NULL && g_strcmp0(settings->listen, old->listen) != 0)
        return REFUSE(error, INVALID, "a new TLS_LISTEN takes a restart");
    if (!service_reconfigure(daemon->service, settings, error))
        return false;
    server_configure(daemon->server, &settings->limits, settings->credentials);
    return true;
}

bool daemon_reconfigure(Daemon *daemon, GError **error)
{
    pthread_mutex_lock(&daemon->reconfiguring);
    g_autoptr(GError) failure = NULL;
    bool done = reconfigure(daemon, &failure);
    pthread_mutex_unlock(&daemon->reconfiguring);
    if (!done) {
        g_prefix_error(&failure, "the configuration stays as it was: ");
        g_warning("%s", failure->message);
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    g_message("read the configuration again");
    if (daemon->options.reconfigured != NULL)
        daemon->options.reconfigured(daemon->options.data);
    return true;
}

static bool dispatch(DaemonSession *client, const Haggle__Request *request, Haggle__Reply *reply,
                     GPtrArray *operand_errors, GString *warnings, GError **error)
{
    Session *session = &client->session;
    switch (request->kind_case) {
    case HAGGLE__REQUEST__KIND_PING:
        /* A server that is stuck with the lock must not seem well. */
        service_unlock(service_join(session->service));
        return true;
    case HAGGLE__REQUEST__KIND_ADVERTISE:
        return answer_advertise(session, request->advertise, reply, error);
    case HAGGLE__REQUEST__KIND_WITHDRAW:
        return answer_withdraw(session, request->withdraw, reply, error);
    case HAGGLE__REQUEST__KIND_QUERY:
        return answer_query(session, request->query, reply, error);
    case HAGGLE__REQUEST__KIND_RESERVE:
        return answer_reserve(session, request->reserve, reply, error);
    case HAGGLE__REQUEST__KIND_SUBMIT:
        return answer_submit(session, request->submit, reply, warnings, error);
    case HAGGLE__REQUEST__KIND_ACT:
        return answer_act(session, request->act, reply, operand_errors, error);
    case HAGGLE__REQUEST__KIND_WAIT:
        return answer_wait(session, request->wait, reply, error);
    case HAGGLE__REQUEST__KIND_SUBSCRIBE:
        return answer_subscribe(session, request->subscribe, error);
    case HAGGLE__REQUEST__KIND_FINISH:
        return answer_finishes(session, &request->finish, 1, reply, error);
    case HAGGLE__REQUEST__KIND_FINISH_MANY:
        return answer_finishes(session, request->finish_many->ends, request->finish_many->n_ends, reply,
                               error);
    case HAGGLE__REQUEST__KIND_TAKE_EVENTS:
        return answer_take_events(session, request->take_events, error);
    case HAGGLE__REQUEST__KIND_PROGRESS:
        return answer_progress(session, request->progress, reply, error);
    case HAGGLE__REQUEST__KIND_DRAIN:
        return answer_drain(session, request->drain, reply, error);
    case HAGGLE__REQUEST__KIND_EDIT_ACCOUNT:
        return answer_edit_account(session, request->edit_account, reply, error);
    case HAGGLE__REQUEST__KIND_CYCLE:
        return answer_cycle(session, reply, error);
    case HAGGLE__REQUEST__KIND_RECONFIGURE:
        return session_administers(session, "reconfigure the pool", error) &&
               daemon_reconfigure(client->daemon, error);
    case HAGGLE__REQUEST__KIND_GET_CONFIGURATION:
        return true;
    default:
        return REFUSE(error, INVALID, "this server, Haggle " PACKAGE_VERSION ", does not know the request");
    }
}

static bool answer(void *data, const Haggle__Request *request, GError **error)
{
    DaemonSession *client = data;
    Session *session = &client->session;
    g_autoptr(Settings) settings = service_settings(session->service);
    session_renew(session, settings);
    if (!session_is_welcome(session, error))
        return false;
    Haggle__Identity identity = HAGGLE__IDENTITY__INIT;
    identity.user = (char *)session->user;
    identity.domain = settings->domain;
    identity.administrator = session->is_administrator;
    identity.server_version = PACKAGE_VERSION;
    g_autofree char *text = NULL;
    Haggle__Reply reply = HAGGLE__REPLY__INIT;
    if (request->kind_case == HAGGLE__REQUEST__KIND_PING)
        reply.identity = &identity;
    if (request->kind_case == HAGGLE__REQUEST__KIND_GET_CONFIGURATION)
        reply.text = text = settings_text(settings, session->is_administrator);
    g_autoptr(GPtrArray) operand_errors = operand_errors_new();
    g_autoptr(GString) warnings = g_string_new(NULL);
    return dispatch(client, request, &reply, operand_errors, warnings, error) &&
           connection_reply(session->connection, &reply, error);
}

static void *open_session(Connection *connection, void *data)
{
    Daemon *daemon = data;
    DaemonSession client = {
        {.service = daemon->service, .connection = connection, .user = connection_peer(connection)->name},
        daemon};
    return g_memdup2(&client, sizeof client);
}

static void close_session(void *data)
{
    DaemonSession *client = data;
    session_release_clusters(&client->session);
    settings_unref(client->session.settings);
    g_free(client);
}

Daemon *daemon_start(const DaemonOptions *options, GError **error)
{
    g_autoptr(Settings) settings = settings_load(&options->config, error);
    Service *service = settings != NULL ? service_open(options->home, settings, error) : NULL;
    if (service == NULL)
        return NULL;
    g_autoptr(Daemon) daemon = g_new(Daemon, 1);
    *daemon = (Daemon){.options = *options,
                       .service = service,
                       .server = server_new(&(ServerHandlers){open_session, answer, close_session, daemon}),
                       .reconfiguring = PTHREAD_MUTEX_INITIALIZER};
    server_configure(daemon->server, &settings->limits, settings->credentials);
    if (settings->listen != NULL && !server_listen_with_tls(daemon->server, settings->listen, error)) {
        g_prefix_error(error, "TLS_LISTEN: ");
        return NULL;
    }
    if (!server_listen_locally(daemon->server, options->home, error))
        return NULL;
    WITH_LOCK(service);
    g_message("Haggle " PACKAGE_VERSION " serves %s%s%s, with %zu jobs and %zu claims", options->home,
              settings->listen != NULL ? " and " : "", settings->listen ?: "",
              store_count(service->store, STORE_JOBS), store_count(service->store, STORE_CLAIMS));
    return g_steal_pointer(&daemon);
}

void daemon_free(Daemon *daemon)
{
    server_free(daemon->server);
    service_free(daemon->service);
    g_free(daemon);
}
