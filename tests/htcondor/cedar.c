/* The wire code by itself: streams, ads, access lists, and sessions between Haggle's own two sides. */
#include "htcondor/cedar/address.h"
#include "htcondor/cedar/session.h"
#include "htcondor/ip-versions.h"
#include "tests/htcondor/garble.h"
#include "tests/support/suite.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/socket.h>

static Security *security_from(const char *settings)
{
    g_autoptr(Config) config = config_new();
    g_autoptr(GError) error = NULL;
    g_autofree char *text =
        g_strconcat("NO_DNS = true\nFULL_HOSTNAME = example.org\nETC = /dev/null\n", settings, NULL);
    Security *security =
        config_read_text(config, "test", text, &error) ? security_new(config, false, &error) : NULL;
    ck_assert_msg(security != NULL, "%s", error->message);
    return security;
}

static const Ad *sample_ad(size_t text_size)
{
    static const char source[] =
        "[Name = \"a \\\"b\\\"\\nC = 1\"; Cpus = -4; Load = 0.25; Start = Cpus > 1 && x[0]]";
    g_autoptr(ConstAd) parsed = ad_parse(source, strlen(source), NULL, NULL);
    g_autofree char *filler = g_strnfill(text_size, 'x');
    AdBuilder *builder = ad_builder_new(parsed);
    ad_builder_set_string(builder, NAME("Filler"), filler);
    return ad_builder_end(builder);
}

static gpointer send_sample(gpointer stream)
{
    for (size_t size = 1; size < 2000000; size *= 7) {
        g_autoptr(ConstAd) ad = sample_ad(size);
        AdBuilder *with_secret = ad_builder_new(ad);
        ad_builder_set_string(with_secret, NAME("claimID"), "secret");
        cedar_put_last_ad(stream, with_secret);
    }
    cedar_flush(stream);
    return NULL;
}

START_TEST(ads_arrive_as_sent_but_for_secrets)
{
    g_autoptr(CedarStream) sender = NULL, receiver = NULL;
    garble_stream_pair(&sender, &receiver);
    if (_i == 1) {
        cedar_encrypt(sender, &(CedarKey){{7}});
        cedar_encrypt(receiver, &(CedarKey){{7}});
    }
    GThread *thread = g_thread_new(NULL, send_sample, sender);
    for (size_t size = 1; size < 2000000; size *= 7) {
        g_autoptr(ConstAd) expected = sample_ad(size), received = cedar_get_last_ad(receiver);
        ck_assert(ad_equal(received, expected));
    }
    g_thread_join(thread);
}
END_TEST

static const char *const secret_lines[] = {"ClaimId = 1",     "claimid=1",       " \tClaimId = 1",
                                           "'ClaimId' = 1",   "ClaimIdList = 1", "ChildClaimIds = {1}",
                                           "TransferKey = 1", "Capability = (",  "_condor_PRIVate = 1"};

START_TEST(no_spelling_gets_a_secret_through)
{
    g_autoptr(CedarStream) sender = NULL, receiver = NULL;
    garble_stream_pair(&sender, &receiver);
    cedar_put_integer(sender, 1);
    cedar_put_string(sender, secret_lines[_i]);
    cedar_put_end(sender);
    cedar_flush(sender);
    g_autoptr(ConstAd) ad = cedar_get_ad(receiver, NULL, AD_WITHOUT_TYPES);
    ck_assert_uint_eq(ad_size(ad), 0);
}
END_TEST

/* A go-between changes one bit: in the plain message that the key was agreed by, or after it. */
START_TEST(every_changed_bit_is_noticed)
{
    for (gssize place = -1, size = 1; place < size; place++) {
        g_autoptr(CedarStream) sender = NULL, tap = NULL, relay = NULL, receiver = NULL;
        garble_stream_pair(&sender, &tap);
        garble_stream_pair(&relay, &receiver);
        cedar_put_lone_integer(sender, 1);
        cedar_encrypt(sender, &(CedarKey){{7}});
        cedar_put_lone_integer(sender, 2);
        cedar_put_lone_integer(sender, 3);
        cedar_flush(sender);
        char bytes[256];
        size = g_socket_receive(cedar_stream_socket(tap), bytes, sizeof bytes, NULL, NULL);
        if (place >= 0)
            bytes[place] ^= 1;
        g_socket_send(cedar_stream_socket(relay), bytes, (size_t)size, NULL, NULL);
        g_socket_shutdown(cedar_stream_socket(relay), false, true, NULL);
        cedar_get_lone_integer(receiver);
        cedar_encrypt(receiver, &(CedarKey){{7}});
        cedar_get_lone_integer(receiver);
        ck_assert_int_eq(cedar_get_lone_integer(receiver), place < 0 ? 3 : 0);
    }
}
END_TEST

START_TEST(mutated_requests_fail_cleanly)
{
    g_autoptr(CedarStream) sender = NULL, tap = NULL;
    garble_stream_pair(&sender, &tap);
    cedar_put_integer(sender, CEDAR_REQUEST);
    g_autoptr(ConstAd) sample = sample_ad(3);
    AdBuilder *request = ad_builder_new(sample);
    ad_builder_set(request, NAME("ClusterId"), value_integer(1));
    ad_builder_set(request, NAME("ProcId"), value_integer(0));
    cedar_put_last_ad(sender, request);
    cedar_put_lone_integer(sender, CEDAR_NO_MORE_REQUESTS);
    cedar_flush(sender);
    uint8_t original[1024] = {2}, mutated[sizeof original];
    gint32 size =
        1 + (gint32)g_socket_receive(cedar_stream_socket(tap), (char *)original + 1, 1000, NULL, NULL);
    ck_assert(garble_feed(original, (size_t)size));
    for (gint32 cut = 1; cut < size; cut++)
        ck_assert(!garble_feed(original, (size_t)cut));

    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    int survived = 0;
    for (int round = 0; round < 2000; round++) {
        memcpy(mutated, original, sizeof original);
        mutated[0] = (uint8_t)(round % 2 ? 2 : g_rand_int(random));
        for (int changes = 0; changes < 2; changes++)
            mutated[g_rand_int_range(random, 1, size)] = (uint8_t)g_rand_int(random);
        survived += garble_feed(mutated, (size_t)size);
    }
    ck_assert(survived > 0 && survived < 2000);
}
END_TEST

static const struct {
    const char *settings, *user, *host;
    AccessLevel level;
    bool allowed;
} access_cases[] = {
    {"", "ann@a.org", "10.0.0.1", LEVEL_READ, false},
    {"ALLOW_READ = *", NULL, "10.0.0.1", LEVEL_READ, true},
    {"ALLOW_READ = *", "ann@a.org", "10.0.0.1", LEVEL_WRITE, false},
    {"ALLOW_DEFAULT = ann@*", "ann@a.org", "10.0.0.1", LEVEL_ADMINISTRATOR, true},
    {"ALLOW_ADMINISTRATOR = ANN@a.org", "ann@a.org", "10.0.0.1", LEVEL_READ, true},
    {"ALLOW_ADMINISTRATOR = ann@*", "ann@a.org", "10.0.0.1", LEVEL_DAEMON, false},
    {"ALLOW_ADMINISTRATOR = ann@*", "joann@a.org", "10.0.0.1", LEVEL_ADMINISTRATOR, false},
    {"ALLOW_ADMINISTRATOR = ann@*\nDENY_WRITE = 10.*", "ann@a.org", "10.0.0.1", LEVEL_READ, false},
    {"ALLOW_WRITE = *\nDENY_WRITE = */10.0.0.0/8", "ann@a.org", "10.2.0.1", LEVEL_WRITE, false},
    {"ALLOW_WRITE = ann@a.org/10.0.0.0/255.255.0.0", "ann@a.org", "10.0.9.1", LEVEL_WRITE, true},
    {"ALLOW_WRITE = ann@a.org/10.0.0.0/255.255.0.0", "ann@a.org", "10.1.0.1", LEVEL_WRITE, false},
    {"ALLOW_WRITE = 10.0.0.128/25", NULL, "10.0.0.127", LEVEL_WRITE, false},
    {"ALLOW_WRITE = [2001:db8::]/32", NULL, "2001:db8::1", LEVEL_WRITE, true},
    {"ALLOW_WRITE = ::/0", NULL, "10.0.0.1", LEVEL_WRITE, false},
    {"ALLOW_WRITE = 10.0.0.1:9618", NULL, "10.0.0.1", LEVEL_WRITE, true},
    {"ALLOW_WRITE = *.a.org", "ann@b.a.org", "10.0.0.1", LEVEL_WRITE, false},
    {"ALLOW_WRITE = *@a.org", NULL, "10.0.0.1", LEVEL_WRITE, false},
    {"ALLOW_WRITE = *\nALLOW_WRITE_NEGOTIATOR = bob@*", "ann@a.org", "10.0.0.1", LEVEL_WRITE, false},
    {"ALLOW_WRITE = *\nNEGOTIATOR.ALLOW_WRITE = bob@*", "ann@a.org", "10.0.0.1", LEVEL_WRITE, false},
    {"ALLOW_WRITE = *", "ann@a.org", "10.0.0.1", LEVEL_DAEMON, false},
    {"ALLOW_WRITE = *\nLEGACY_ALLOW_SEMANTICS = true", "ann@a.org", "10.0.0.1", LEVEL_DAEMON, true},
    {"ALLOW_DAEMON = condor@*", "condor_pool@a.org", "10.0.0.1", LEVEL_ADVERTISE_SCHEDD, true},
    {"ALLOW_DAEMON = CONDOR_POOL@a.org/10.*", "condor@a.org", "10.0.0.1", LEVEL_DAEMON, true},
    {"ALLOW_DAEMON = *_pool@a.org", "condor@a.org", "10.0.0.1", LEVEL_DAEMON, false},
    {"ALLOW_DAEMON = condor@*\nUSE_POOL_USERNAME_EQUIVALENT = false", "condor_pool@a.org", "10.0.0.1",
     LEVEL_DAEMON, false},
    {"use SECURITY : Recommended", "root@a.org", "10.0.0.1", LEVEL_ADMINISTRATOR, true},
    {"use SECURITY : Recommended", "ann@a.org", "10.0.0.1", LEVEL_ADMINISTRATOR, false},
};

START_TEST(access_follows_the_lists)
{
    g_autoptr(Security) security = security_from(access_cases[_i].settings);
    g_auto(CedarPeer) peer = {.user = g_strdup(access_cases[_i].user),
                              .host = g_inet_address_new_from_string(access_cases[_i].host)};
    ck_assert_int_eq(access_allows(security, access_cases[_i].level, &peer), access_cases[_i].allowed);
}
END_TEST

#define STRONG "use SECURITY : Strong\n"
#define BY(methods) "SEC_DEFAULT_AUTHENTICATION_METHODS = " methods "\n"
#define KEY(name) "SEC_TOKEN_POOL_SIGNING_KEY_FILE = $(KEYS)/" name "\n"

/* The outcome is a part of the client's name at the server, or of the client's error. */
static const struct {
    const char *client, *server, *outcome;
} session_cases[] = {
    {"", "", "unauthenticated@unmapped, encrypted"},
    {"SEC_CLIENT_NEGOTIATION = OPTIONAL", "", "unauthenticated@unmapped, plain"},
    {STRONG BY("FS"), "", "@example.org, encrypted"},
    {BY("FS"), STRONG, "@example.org, encrypted"},
    {BY("IDTOKENS") KEY("one"), STRONG KEY("one"), "condor@password, encrypted"},
    {BY("IDTOKENS") KEY("one"), STRONG KEY("other"), "the token was refused"},
    {BY("IDTOKENS") KEY("open"), STRONG KEY("one"), "no token is for this pool"},
    {BY("IDTOKENS") KEY("one"), STRONG KEY("one") "SEC_TOKEN_REVOCATION_EXPR = nonsense",
     "the token was refused"},
    {BY("IDTOKENS") KEY("one"), STRONG KEY("one") "SEC_TOKEN_BLACKLIST_EXPR = true", "the token was refused"},
    {BY("IDTOKENS, FS") KEY("one"), STRONG BY("IDTOKENS, FS") KEY("other"), "@example.org, encrypted"},
    {BY("ANONYMOUS"), STRONG BY("FS, ANONYMOUS"), "CONDOR_ANONYMOUS_USER@unmapped, encrypted"},
    {BY("ANONYMOUS"), STRONG, "authentication failed"},
    {STRONG, "SEC_DEFAULT_AUTHENTICATION = NEVER", "closed"},
    {"SEC_DEFAULT_ENCRYPTION = NEVER", STRONG, "closed"},
    {STRONG, "DENY_READ = *@example.org", "DENY settings refuse"},
    {"DENY_CLIENT = 127.0.0.1", "", "DENY_CLIENT"},
    {STRONG BY("FS_REMOTE"), "", "FS_REMOTE: Haggle lacks"},
};

typedef struct {
    GSocket *listener;
    Security *security;
} Server;

static const Clearance *reading(G_GNUC_UNUSED int64_t command)
{
    static const Clearance clearance = {.level = LEVEL_READ};
    return &clearance;
}

static gpointer answer_with_name(gpointer data)
{
    const Server *server = data;
    g_autoptr(GSocket) connection = g_socket_accept(server->listener, NULL, NULL);
    g_autoptr(CedarStream) stream = connection != NULL ? cedar_stream_new(connection) : NULL;
    g_auto(CedarPeer) peer = {0};
    int64_t command = 0;
    if (stream != NULL &&
        cedar_admit(stream, &(CedarServerRules){server->security, reading, .command_at = garble_no_commands},
                    &peer, &command)) {
        cedar_get_lone_integer(stream);
        cedar_put_string(stream, peer_user(&peer));
        cedar_put_end(stream);
        cedar_flush(stream);
    }
    return NULL;
}

static char *call_outcome(const Security *client, Server *server)
{
    g_autoptr(GSocket) listener = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
    g_autoptr(GSocketAddress) loopback = g_inet_socket_address_new_from_string("127.0.0.1", 0);
    ck_assert(g_socket_bind(listener, loopback, true, NULL) && g_socket_listen(listener, NULL));
    g_autoptr(GSocketAddress) bound = g_socket_get_local_address(listener, NULL);
    g_autofree char *address = g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(bound));
    server->listener = listener;
    GThread *thread = g_thread_new(NULL, answer_with_name, server);

    g_autoptr(GError) error = NULL;
    CedarStream *stream = cedar_call(client, &(Callee){address, NULL, 300}, CEDAR_NOP, &error);
    char *outcome = error != NULL ? g_strdup(error->message) : NULL;
    if (stream != NULL) {
        cedar_put_lone_integer(stream, 0);
        outcome = g_strconcat(cedar_get_string(stream, NULL),
                              cedar_is_encrypted(stream) ? ", encrypted" : ", plain", NULL);
        cedar_stream_free(stream);
    }
    shutdown(g_socket_get_fd(listener), SHUT_RDWR);
    g_thread_join(thread);
    return outcome;
}

START_TEST(sessions_meet_both_policies_or_fail)
{
    static const struct {
        const char *name, *secret;
        int mode;
    } keys[] = {{"one", "first", 0600}, {"other", "second", 0600}, {"open", "first", 0644}};
    g_autofree char *folder = g_dir_make_tmp("haggle-XXXXXX", NULL);
    ck_assert_int_eq(g_chdir(folder), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        ck_assert(g_file_set_contents(keys[i].name, keys[i].secret, -1, NULL) &&
                  g_chmod(keys[i].name, keys[i].mode) == 0);

    g_autofree char *client_text = g_strconcat("KEYS = .\n", session_cases[_i].client, NULL);
    g_autofree char *server_text = g_strconcat("KEYS = .\nALLOW_READ = *\n", session_cases[_i].server, NULL);
    g_autoptr(Security) client = security_from(client_text), server = security_from(server_text);
    g_autofree char *outcome = call_outcome(client, &(Server){.security = server});
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        g_unlink(keys[i].name);
    g_rmdir(folder);
    ck_assert_msg(strstr(outcome, session_cases[_i].outcome) != NULL, "%s", outcome);
}
END_TEST

START_TEST(addresses_give_their_endpoints)
{
    g_autoptr(CedarAddress) full = cedar_address_parse(
        "<10.0.0.1:7?addrs=10.0.0.1-7+[2001-db8--1]-8&noUDP&sock=schedd_1%5f2>", 9618, NULL);
    ck_assert_uint_eq(full->endpoints->len, 2);
    ck_assert_str_eq(g_network_address_get_hostname(full->endpoints->pdata[1]), "2001:db8::1");
    ck_assert_str_eq(full->shared_port_id, "schedd_1_2");
    g_autoptr(CedarAddress) bare = cedar_address_parse("cm.example.org", 9618, NULL);
    ck_assert_uint_eq(g_network_address_get_port(bare->endpoints->pdata[0]), 9618);
    ck_assert_ptr_null(cedar_address_parse("<10.0.0.1:7", 9618, NULL));
}
END_TEST

START_TEST(addresses_give_their_brokers_and_private_network)
{
    g_autoptr(CedarAddress) address =
        cedar_address_parse("<10.0.0.1:7?CCBID=10.0.0.2:1%3fsock%3dc#4%2010.0.0.3:1#5&PrivNet=site"
                            "&PrivAddr=%3c192.168.0.1:8%3fsock%3dinner%3e&sock=outer>",
                            9618, NULL);
    ck_assert(g_strv_equal((const char *const *)address->brokers,
                           (const char *const[]){"10.0.0.2:1?sock=c#4", "10.0.0.3:1#5", NULL}));
    ck_assert_str_eq(address->private_name, "site");
    ck_assert_str_eq(address->private_address->shared_port_id, "inner");
    g_autoptr(CedarAddress) odd = cedar_address_parse("<a:1?CCBID=%20&PrivAddr=b%3fPrivAddr=c>", 9618, NULL);
    ck_assert(odd->brokers == NULL && odd->private_address == NULL);
}
END_TEST

static const struct {
    const char *address;
    IpVersions versions;
} version_cases[] = {
    {"", IP_ONLY_4},
    {"<10.0.0.1:7?addrs=10.0.0.1-7>", IP_ONLY_4},
    {"<10.0.0.1:7?CCBID=[::1]:9%3faddrs%3d[--1]-9#1&addrs=10.0.0.1-7>", IP_ONLY_4},
    {"<[::1]:7>", IP_ONLY_6},
    {"<[::1]:7?addrs=[--1]-7&sock=1>", IP_ONLY_6},
    {"<[::1]:7?addrs=", IP_ONLY_6},
    {"<[::1]:7?addrs=[--1]-7+10.0.0.1-7>", IP_BOTH},
    {"<10.0.0.1:7?addrs=10.0.0.1-7+[--1]-7&noUDP>", IP_BOTH},
};

START_TEST(addresses_give_their_ip_versions)
{
    ck_assert_int_eq(ip_versions_of(version_cases[_i].address), version_cases[_i].versions);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cedar");
    TCase *cases = tcase_create("cedar");
    tcase_add_loop_test(cases, ads_arrive_as_sent_but_for_secrets, 0, 2);
    tcase_add_loop_test(cases, no_spelling_gets_a_secret_through, 0, G_N_ELEMENTS(secret_lines));
    tcase_add_test(cases, every_changed_bit_is_noticed);
    tcase_add_test(cases, mutated_requests_fail_cleanly);
    tcase_add_loop_test(cases, access_follows_the_lists, 0, G_N_ELEMENTS(access_cases));
    tcase_add_loop_test(cases, sessions_meet_both_policies_or_fail, 0, G_N_ELEMENTS(session_cases));
    tcase_add_test(cases, addresses_give_their_endpoints);
    tcase_add_test(cases, addresses_give_their_brokers_and_private_network);
    tcase_add_loop_test(cases, addresses_give_their_ip_versions, 0, G_N_ELEMENTS(version_cases));
    suite_add_tcase(suite, cases);
    return suite;
}
