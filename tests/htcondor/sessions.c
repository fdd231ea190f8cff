/* Sessions that last, and FS behind a shared port, between Haggle's own two sides. */
#include "htcondor/cedar/auth.h"
#include "htcondor/cedar/session-cache.h"
#include "htcondor/cedar/session.h"
#include "negotiator/driver/pool-clock.h"
#include "tests/support/suite.h"

#include <glib/gstdio.h>

#define ADMITS_ALL "ALLOW_ADMINISTRATOR = *\n"

static const struct {
    CedarCommand command;
    Clearance clearance;
} commands[] = {
    {CEDAR_GET_PRIORITIES, {.level = LEVEL_READ}},
    {CEDAR_NOP, {.level = LEVEL_READ}},
    {CEDAR_SET_FLOOR, {.level = LEVEL_ADMINISTRATOR, .has_data = true}},
    {CEDAR_SET_CEILING, {.level = LEVEL_ADMINISTRATOR, .has_data = true}},
    {CEDAR_RESET_ALL_USAGE, {.level = LEVEL_ADMINISTRATOR}},
};

static int64_t command_at(size_t place)
{
    return place < G_N_ELEMENTS(commands) ? (int64_t)commands[place].command : -1;
}

static const Clearance *clearance_of(int64_t command)
{
    size_t place = 0;
    while (commands[place].command != command)
        place++;
    return &commands[place].clearance;
}

static Security *security_with(const char *settings)
{
    g_autoptr(Config) config = config_new();
    ck_assert(
        config_read_text(config, "common",
                         "NO_DNS = true\nFULL_HOSTNAME = example.org\nETC = /dev/null\n"
                         "SEC_DEFAULT_AUTHENTICATION = REQUIRED\nSEC_DEFAULT_AUTHENTICATION_METHODS = FS\n",
                         NULL) &&
        config_read_text(config, "test", settings, NULL));
    return security_new(config, false, NULL);
}

static struct {
    GSocket *listener;
    char *address;
    Security *client, *server;
    int admitted;
} pair;

static void set_up(void)
{
    pair.listener = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
    g_autoptr(GSocketAddress) loopback = g_inet_socket_address_new_from_string("127.0.0.1", 0);
    ck_assert(g_socket_bind(pair.listener, loopback, true, NULL) && g_socket_listen(pair.listener, NULL));
    g_autoptr(GSocketAddress) bound = g_socket_get_local_address(pair.listener, NULL);
    pair.address = g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(bound));
    pair.client = security_with("");
    pair.server = security_with(ADMITS_ALL);
    pair.admitted = 0;
}

static void tear_down(void)
{
    g_object_unref(pair.listener);
    g_free(pair.address);
    security_unref(pair.client);
    security_unref(pair.server);
}

static gpointer serve(gpointer until)
{
    for (GSocket *connection; (connection = g_socket_accept(pair.listener, until, NULL)) != NULL;) {
        g_autoptr(CedarStream) stream = cedar_stream_new(connection);
        g_object_unref(connection);
        g_auto(CedarPeer) peer = {0};
        int64_t command = 0;
        if (cedar_admit(stream, &(CedarServerRules){pair.server, clearance_of, .command_at = command_at},
                        &peer, &command)) {
            pair.admitted++;
            if (clearance_of(command)->has_data)
                cedar_get_lone_integer(stream);
            cedar_put_string(stream, peer_user(&peer));
            cedar_put_end(stream);
            cedar_flush(stream);
        }
    }
    return NULL;
}

/* Whether the server answers, and knows who asked. */
static bool call(CedarCommand command)
{
    g_autoptr(GCancellable) until = g_cancellable_new();
    GThread *thread = g_thread_new(NULL, serve, until);
    CedarStream *stream =
        cedar_call(pair.client, &(Callee){.address = pair.address, .timeout = 300}, command, NULL);
    if (stream != NULL && clearance_of(command)->has_data)
        cedar_put_lone_integer(stream, 1);
    bool answered = stream != NULL && g_str_has_suffix(cedar_get_string(stream, NULL), "@example.org");
    g_clear_pointer(&stream, cedar_stream_free);
    g_cancellable_cancel(until);
    g_thread_join(thread);
    return answered;
}

static Session *session_for(CedarCommand command)
{
    return session_cache_find_for_call(pair.client->client_sessions, pair.address, command, steady_clock());
}

/* Whether the command succeeds without a new handshake. */
static bool resumes(CedarCommand command)
{
    g_autoptr(Session) before = session_for(command);
    ck_assert(call(command));
    g_autoptr(Session) after = session_for(command);
    return before != NULL && before == after;
}

static void reconfigure_server(const char *settings)
{
    g_autoptr(Security) previous = pair.server;
    pair.server = security_with(settings);
    security_inherit_sessions(pair.server, previous);
}

START_TEST(a_session_serves_the_commands_of_its_level)
{
    ck_assert(!resumes(CEDAR_NOP) && resumes(CEDAR_NOP) && resumes(CEDAR_GET_PRIORITIES));
    ck_assert(!resumes(CEDAR_SET_FLOOR) && resumes(CEDAR_SET_CEILING));
    ck_assert(!resumes(CEDAR_RESET_ALL_USAGE) && !resumes(CEDAR_RESET_ALL_USAGE));
}
END_TEST

START_TEST(an_id_without_its_key_changes_nothing)
{
    ck_assert(call(CEDAR_SET_FLOOR));
    g_autoptr(Session) genuine = session_for(CEDAR_SET_FLOOR);
    g_autoptr(Session) keyless = session_new(genuine->id, &(CedarKey){{7}}, &genuine->peer, "530,460");
    keyless->address = g_strdup(pair.address);
    security_unref(pair.client);
    pair.client = security_with("SEC_CLIENT_AUTHENTICATION_METHODS = ANONYMOUS");
    session_cache_add(pair.client->client_sessions, keyless, (SessionLifetime){1000, 0}, steady_clock());
    ck_assert(!call(_i == 0 ? CEDAR_SET_FLOOR : CEDAR_RESET_ALL_USAGE));
    ck_assert_int_eq(pair.admitted, 1);
    ck_assert_ptr_null(session_for(CEDAR_SET_FLOOR));
}
END_TEST

START_TEST(each_command_is_authorised_by_the_settings_of_its_time)
{
    ck_assert(call(CEDAR_SET_FLOOR));
    reconfigure_server(ADMITS_ALL "DENY_ADMINISTRATOR = nobody@nowhere");
    ck_assert(resumes(CEDAR_SET_FLOOR));
    reconfigure_server(ADMITS_ALL "DENY_ADMINISTRATOR = *@example.org");
    ck_assert(!call(CEDAR_SET_FLOOR));
    ck_assert_int_eq(pair.admitted, 2);
}
END_TEST

static const char *const ending_settings[] = {
    ADMITS_ALL "SEC_TOKEN_REVOCATION_EXPR = true", ADMITS_ALL "KERBEROS_SERVER_USER = ann",
    ADMITS_ALL "NEGOTIATOR.FS_ROOT_TO_CONDOR = true", ADMITS_ALL "TRUST_DOMAIN = other"};

START_TEST(new_settings_of_authentication_end_the_sessions)
{
    ck_assert(call(CEDAR_NOP));
    reconfigure_server(ending_settings[_i]);
    ck_assert(!resumes(CEDAR_NOP) && resumes(CEDAR_NOP));
}
END_TEST

START_TEST(a_session_ends_with_its_token)
{
    g_autofree char *folder = g_dir_make_tmp("haggle-XXXXXX", NULL),
                    *key = g_build_filename(folder, "POOL", NULL);
    ck_assert(g_file_set_contents_full(key, "secret", -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    g_autofree char *settings = g_strconcat(ADMITS_ALL "SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS\n"
                                                       "SEC_TOKEN_MAX_AGE = 1000\nSEC_PASSWORD_DIRECTORY = ",
                                            folder, NULL);
    reconfigure_server(settings);
    security_unref(pair.client);
    pair.client = security_with(settings);
    call(CEDAR_NOP);
    g_unlink(key);
    g_rmdir(folder);
    g_autoptr(Session) session = session_for(CEDAR_NOP);
    g_autoptr(Session) now =
        session_cache_find_by_id(pair.server->server_sessions, session->id, steady_clock());
    ck_assert_ptr_nonnull(now);
    ck_assert_ptr_null(
        session_cache_find_by_id(pair.server->server_sessions, session->id, steady_clock() + 1001));
}
END_TEST

START_TEST(either_side_can_turn_sessions_off)
{
    Security **side = _i == 0 ? &pair.client : &pair.server;
    security_unref(*side);
    *side = security_with(_i < 2 ? ADMITS_ALL "SEC_DEFAULT_SESSION_DURATION = 0"
                                 : ADMITS_ALL "SEC_ENABLE_RESUME_SERVER_RESPONSE = false");
    ck_assert(call(CEDAR_NOP));
    ck_assert_ptr_null(session_for(CEDAR_NOP));
}
END_TEST

/* The server is "negotiator" behind a shared port. A client names the daemon only to 25.14 and later, so a
 * wrong name shows whether it did. */
static const struct {
    const char *version, *name_called;
    bool accepted;
} bindings[] = {
    {"25.14.1", "negotiator", true}, {"25.14.1", NULL, true},     {"25.14.1", "schedd", false},
    {"26.0.1", "schedd", false},     {"25.13.2", "schedd", true}, {"25.0.13", "schedd", true},
    {"24.12.23", "schedd", true},    {"24.0.23", "schedd", true},
};

static gpointer serve_fs(gpointer stream)
{
    g_auto(CedarPeer) peer = {0};
    auth_fs_server(&(Authentication){
        .stream = stream, .security = pair.server, .shared_port_id = "negotiator", .peer = &peer});
    cedar_flush(stream);
    return NULL;
}

START_TEST(fs_takes_and_sends_both_forms_of_the_address)
{
    g_autoptr(GSocket) calling = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
    g_autoptr(GSocketAddress) bound = g_socket_get_local_address(pair.listener, NULL);
    ck_assert(g_socket_connect(calling, bound, NULL, NULL));
    g_autoptr(GSocket) accepted = g_socket_accept(pair.listener, NULL, NULL);
    g_autoptr(CedarStream) client = cedar_stream_new(calling), server = cedar_stream_new(accepted);
    g_autofree char *version = g_strdup_printf("$CondorVersion: %s 2026-01-01 $", bindings[_i].version);
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("RemoteVersion"), version);
    g_autoptr(ConstAd) terms = ad_builder_end(builder);

    GThread *thread = g_thread_new(NULL, serve_fs, server);
    const char *failure = auth_fs_client(&(Authentication){.stream = client,
                                                           .security = pair.client,
                                                           .terms = terms,
                                                           .shared_port_id = bindings[_i].name_called});
    g_thread_join(thread);
    ck_assert_pstr_eq(failure, bindings[_i].accepted ? NULL : "refused");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sessions");
    TCase *cases = tcase_create("sessions");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, a_session_serves_the_commands_of_its_level);
    tcase_add_loop_test(cases, an_id_without_its_key_changes_nothing, 0, 2);
    tcase_add_test(cases, each_command_is_authorised_by_the_settings_of_its_time);
    tcase_add_loop_test(cases, new_settings_of_authentication_end_the_sessions, 0,
                        G_N_ELEMENTS(ending_settings));
    tcase_add_test(cases, a_session_ends_with_its_token);
    tcase_add_loop_test(cases, either_side_can_turn_sessions_off, 0, 3);
    tcase_add_loop_test(cases, fs_takes_and_sends_both_forms_of_the_address, 0, G_N_ELEMENTS(bindings));
    suite_add_tcase(suite, cases);
    return suite;
}
