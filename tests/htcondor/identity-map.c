/* CERTIFICATE_MAPFILE: its two dialects, its includes and its faults. */
#include "htcondor/cedar/identity-map.h"

#include "tests/support/suite.h"

#include <glib/gstdio.h>

static const struct {
    bool slashes;
    const char *map, *method, *name, *user;
} cases[] = {
    {false, "SSL \"^/O=A B/CN=(.*)$\" \\1@a.org", "SSL", "/O=A B/CN=ann", "ann@a.org"},
    {false, "ssl /CN=ann ann", "SSL", "/O=A/CN=anna", "ann@example.org"},
    {false, "SSL /CN=ann ann", "SSL", "/CN=Ann", NULL},
    {false, "FS .* local\n* .* any", "SSL", "/CN=ann", NULL},
    {false, "SSL a first\nSSL ann second", "SSL", "ann", "first@example.org"},
    {false, "\xEF\xBB\xBFSSL bob bob\r\n# SSL . no\r\n\r\n\tSSL ann \"a n\"\r\n", "SSL", "ann",
     "a n@example.org"},
    {false, "\xEF\xBB\xBFSSL ann ann\rSSL bob bob\r", "SSL", "ann", "ann@example.org"},
    {false, "SSL \"a\\\"b\\\\\\\\\" \\0\\7", "SSL", "a\"b\\", "a\"b\\\\7@example.org"},
    {false, "SSL ^(x?)ann \\1", "SSL", "ann", NULL},
    {true, "SSL \"/CN=a.n\" ann", "SSL", "/CN=a.n", "ann@example.org"},
    {true, "SSL \"/CN=a.n\" ann", "SSL", "/CN=ann", NULL},
    {true, "FS ann ann", "FS", "anna", NULL},
    {true, "SSL /^\\/cn=(.+)n/iU \\1", "SSL", "/CN=Ann", "A@example.org"},
};

/* The map and "part" are files of a new folder, which is gone afterwards. */
static Security *security_with_map(const char *map, const char *part, bool slashes)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "map", NULL), *parts = g_strconcat(path, ".d", NULL);
    g_autofree char *part_path = g_build_filename(parts, "part", NULL);
    ck_assert(g_mkdir(parts, 0700) == 0 && g_file_set_contents(path, map, -1, NULL) &&
              g_file_set_contents(part_path, part, -1, NULL));
    g_autofree char *text = g_strdup_printf("UID_DOMAIN = example.org\nCERTIFICATE_MAPFILE = %s\n"
                                            "CERTIFICATE_MAPFILE_ASSUME_HASH_KEYS = %s\n",
                                            path, slashes ? "true" : "false");
    g_autoptr(Config) config = config_new();
    ck_assert(config_read_text(config, "test", text, NULL));
    Security *security = security_new(config, false, NULL);
    ck_assert(g_unlink(part_path) == 0 && g_rmdir(parts) == 0 && g_unlink(path) == 0 && g_rmdir(folder) == 0);
    ck_assert_ptr_nonnull(security);
    return security;
}

static void assert_maps(const Security *security, const char *method, const char *name, const char *expected)
{
    g_autofree char *user = identity_map_apply(security, method, name);
    ck_assert_pstr_eq(user, expected);
}

START_TEST(the_first_line_that_fits_gives_the_user)
{
    g_autoptr(Security) security = security_with_map(cases[_i].map, "", cases[_i].slashes);
    assert_maps(security, cases[_i].method, cases[_i].name, cases[_i].user);
    ck_assert_uint_eq(security->warnings->len, 0);
}
END_TEST

START_TEST(included_lines_count_where_they_are_included)
{
    const char *map =
        _i == 0 ? "FS a early\n@include map.d\nFS . late" : "FS a early\n@include map.d/part\nFS . late";
    g_autoptr(Security) security = security_with_map(map, "FS [ab] included", false);
    assert_maps(security, "FS", "a", "early@example.org");
    assert_maps(security, "FS", "b", "included@example.org");
    assert_maps(security, "FS", "c", "late@example.org");
}
END_TEST

START_TEST(faults_are_named_and_passed_over)
{
    g_autoptr(Security) security = security_with_map(
        "FS ( a\nFS a\n@include absent\n@include map.d\nFS a good", "@include ../map", false);
    const char *expected[] = {"*/map:1: the regular expression*", "*/map:2: expected three fields*",
                              "*/absent: No such file*", "*/part:1: an included file cannot include*"};
    ck_assert_uint_eq(security->warnings->len, G_N_ELEMENTS(expected));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        ck_assert_msg(g_pattern_match_simple(expected[i], security->warnings->pdata[i]), "%s", expected[i]);
    assert_maps(security, "FS", "a", "good@example.org");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("identity-map");
    TCase *tests = tcase_create("identity-map");
    tcase_add_loop_test(tests, the_first_line_that_fits_gives_the_user, 0, G_N_ELEMENTS(cases));
    tcase_add_loop_test(tests, included_lines_count_where_they_are_included, 0, 2);
    tcase_add_test(tests, faults_are_named_and_passed_over);
    suite_add_tcase(suite, tests);
    return suite;
}
