/* The users that principals stand for, and KERBEROS_MAP_FILE as people save it. */
#include "htcondor/cedar/kerberos-settings.h"
#include "tests/support/suite.h"

#include <glib/gstdio.h>

#define MAPPED "KERBEROS_MAP_FILE = realms\n"

static const struct {
    const char *settings, *map, *principal, *user, *fault;
} cases[] = {
    {"", NULL, "ann@A.ORG", "ann@A.ORG", NULL},
    {"", NULL, "ann/admin@A.ORG", "ann@A.ORG", NULL},
    {"", NULL, "host/cm.a.org@A.ORG", "condor@A.ORG", NULL},
    {"", NULL, "hosts/cm.a.org@A.ORG", "hosts@A.ORG", NULL},
    {"", NULL, "condor\\@B.ORG@A.ORG", "condor\\@B.ORG@A.ORG", NULL},
    {"", NULL, "ann", NULL, NULL},
    {"KERBEROS_SERVER_SERVICE = pool", NULL, "host/cm@A.ORG", "host@A.ORG", NULL},
    {"KERBEROS_SERVER_USER = chief", NULL, "host/cm@A.ORG", "chief@A.ORG", NULL},
    {"KERBEROS_SERVER_PRINCIPAL = cm/x@A.ORG", NULL, "cm/x@A.ORG", "cm@A.ORG", NULL},
    {"KERBEROS_SERVER_PRINCIPAL = cm/x@A.ORG\nKERBEROS_SERVER_USER = chief", NULL, "cm/x@A.ORG",
     "chief@A.ORG", NULL},
    {"KERBEROS_SERVER_PRINCIPAL = cm/x@A.ORG\nKERBEROS_SERVER_USER = chief", NULL, "cm/y@A.ORG", "cm@A.ORG",
     NULL},
    {MAPPED, "A.ORG = a.org\n", "ann@A.ORG", "ann@a.org", NULL},
    {MAPPED, "A.ORG = a.org\n", "ann@a.org", NULL, NULL},
    {MAPPED, "A.ORG=a.org", "ann@B.ORG", NULL, NULL},
    {MAPPED,
     "\xEF\xBB\xBF"
     "A.ORG\t=\ta.org\r\n\r\n",
     "ann@A.ORG", "ann@a.org", NULL},
    {MAPPED, "# Ours\rB.ORG = b.org\r  A.ORG = a.org # too\r", "ann@A.ORG", "ann@a.org", NULL},
    {MAPPED, "#A.ORG = a.org\n", "ann@A.ORG", NULL, NULL},
    {MAPPED, "\nB.ORG =\nA.ORG = a.org\n", "ann@A.ORG", "ann@a.org", "realms:2: expected"},
    {MAPPED, "", "ann@A.ORG", NULL, NULL},
    {MAPPED, NULL, "ann@A.ORG", NULL, "realms: No such file"},
};

START_TEST(a_principal_stands_for_a_user)
{
    g_autofree char *folder = g_dir_make_tmp("haggle-XXXXXX", NULL);
    ck_assert_int_eq(g_chdir(folder), 0);
    ck_assert(cases[_i].map == NULL || g_file_set_contents("realms", cases[_i].map, -1, NULL));
    g_autoptr(Config) config = config_new();
    KerberosSettings settings = {0};
    ck_assert(config_read_text(config, "test", cases[_i].settings, NULL) &&
              kerberos_settings_read(&settings, config, false, NULL));
    g_unlink("realms");
    g_rmdir(folder);
    g_autofree char *user = kerberos_user(&settings, cases[_i].principal);
    ck_assert_pstr_eq(user, cases[_i].user);
    ck_assert(cases[_i].fault == NULL ? settings.fault == NULL
                                      : g_str_has_prefix(settings.fault, cases[_i].fault));
    kerberos_settings_clear(&settings);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("kerberos-names");
    TCase *tests = tcase_create("kerberos-names");
    tcase_add_loop_test(tests, a_principal_stands_for_a_user, 0, G_N_ELEMENTS(cases));
    suite_add_tcase(suite, tests);
    return suite;
}
