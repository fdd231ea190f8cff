/* What a broken server can make the client of SSL do. test_ssl_password.py has the real ones. */
#include "htcondor/cedar/auth.h"
#include "tests/htcondor/garble.h"
#include "tests/support/suite.h"

enum {
    RECEIVING = 2,
    FINISHED = 4,
    MESSAGES = 40,
};

/* The server is ready, and then sends the same message over and over. Gives the client's complaint. */
static char *complaint_about(int64_t status, int64_t length, const uint8_t *bytes, size_t count)
{
    g_autoptr(Config) config = config_new();
    ck_assert(config_read_text(
        config, "test", "FULL_HOSTNAME = example.org\nAUTH_SSL_CLIENT_USE_DEFAULT_CAS = false\n", NULL));
    g_autoptr(Security) security = security_new(config, true, NULL);
    g_autoptr(CedarStream) client = NULL, server = NULL;
    garble_stream_pair(&client, &server);
    cedar_put_lone_integer(server, 0);
    for (int i = 0; i < MESSAGES; i++) {
        cedar_put_integer(server, status);
        cedar_put_integer(server, length);
        cedar_put_bytes(server, bytes, count);
        cedar_put_end(server);
    }
    cedar_flush(server);
    g_socket_shutdown(cedar_stream_socket(server), false, true, NULL);

    g_auto(CedarPeer) peer = {0};
    Authentication auth = {
        .stream = client, .security = security, .peer = &peer, .server_name = "example.org"};
    const char *failure = auth_ssl_client(&auth);
    ck_assert(failure != NULL && peer.user == NULL && auth.name_to_map == NULL);
    return g_strdup(failure);
}

static const struct {
    int64_t status, length;
    const char *complaint;
} cases[] = {
    {RECEIVING, 0, "the handshake does not end"}, {FINISHED, 0, "the handshake does not end"},
    {RECEIVING, -1, "the connection failed"},     {RECEIVING, INT32_MAX, "the connection failed"},
    {RECEIVING, 1, "the connection failed"},      {99, 0, "the peer refused"},
};

START_TEST(messages_without_records_get_nowhere)
{
    g_autofree char *complaint = complaint_about(cases[_i].status, cases[_i].length, NULL, 0);
    ck_assert_str_eq(complaint, cases[_i].complaint);
}
END_TEST

START_TEST(random_records_get_nowhere)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(16);
    for (int round = 0; round < 50; round++) {
        uint8_t record[64] = {(uint8_t)g_rand_int_range(random, 20, 24), 3, 3, 0, sizeof record - 5};
        for (size_t i = 5; i < sizeof record; i++)
            record[i] = (uint8_t)g_rand_int_range(random, 0, round % 2 ? 3 : 256);
        g_free(complaint_about(g_rand_int_range(random, 1, 5), sizeof record, record, sizeof record));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ssl");
    TCase *tests = tcase_create("ssl");
    tcase_add_loop_test(tests, messages_without_records_get_nowhere, 0, G_N_ELEMENTS(cases));
    tcase_add_test(tests, random_records_get_nowhere);
    suite_add_tcase(suite, tests);
    return suite;
}
