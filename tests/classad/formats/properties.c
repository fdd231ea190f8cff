/* Seeded runs of ads that resemble each other as real ones do must come back from every format as they were
 * written, whatever the reader's caches make of them. */
#include "classad/formats/ad-cache.h"
#include "classad/formats/attribute-text.h"
#include "classad/formats/reader.h"
#include "classad/formats/writer.h"
#include "tests/support/suite.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    FORMAT_COUNT = AD_FORMAT_XML + 1,
    SEEDS = 4,
    NAME_COUNT = 60,
    /* More than two segments. */
    LARGE_BYTES = 7 << 20,
};

static const struct {
    const char *opening, *before, *after_last, *after, *closing;
    void (*print)(GString *, const Name *, const Expr *);
} syntaxes[FORMAT_COUNT] = {
    [AD_FORMAT_LONG] = {"", "", "\n", "\n", "\n", long_attribute_print},
    [AD_FORMAT_BRACKETED] = {"[", " ", " ", ";", "]\n", bracketed_attribute_print},
    [AD_FORMAT_JSON] = {"{", "\n  ", "\n", ",", "}\n", json_attribute_print},
    [AD_FORMAT_JSON_LINES] = {"{", "", "", ",", "}\n", json_line_attribute_print},
    [AD_FORMAT_XML] = {"<c>", "\n    ", "", "", "\n</c>\n", xml_attribute_print},
};

/* Attributes in the order of writing. A name may come twice. */
typedef struct {
    GRand *random;
    const Name *names[2 * NAME_COUNT];
    const Expr *values[2 * NAME_COUNT];
    int count;
} Sketch;

static int below(const Sketch *sketch, int limit)
{
    return g_rand_int_range(sketch->random, 0, limit);
}

static const Name *random_name(const Sketch *sketch)
{
    int number = below(sketch, NAME_COUNT);
    const char *stem = number % 7 == 0 ? "AnAttributeWhoseNameIsLongerThanTheBytesComparedAtOnce" : "Attr";
    g_autofree char *text = g_strdup_printf("%s%d", stem, number);
    if (below(sketch, 20) == 0)
        text[1] = g_ascii_toupper(text[1]);
    return name_permanent(text);
}

/* Most attributes keep to one kind of value. */
static const Expr *random_value(const Sketch *sketch, const Name *name)
{
    static const char *const templates[] = {
        "%d",
        "-%d7",
        "%d.5",
        "\"host%d\"",
        "\"<a&b;%d>, ]} \\\"c\\\\d\"",
        "\"\\303\\251 /Expr(%d)/\"",
        "Cpus > %d && !Busy",
        "{ %d, \"x\", [ a = undefined; b = {} ] }",
        "%d999999999999999",
        "\"%d, in a string that runs on well past what is compared at once\"",
        "%d ?: error",
        "\"/Expr(A%d)/\"",
        "true",
    };
    size_t kind = below(sketch, 10) > 0 ? name->hash : (size_t)below(sketch, 1000);
    g_autofree char *number = g_strdup_printf("%d", 1 + below(sketch, below(sketch, 2) ? 3 : 9000));
    g_autoptr(GString) text = g_string_new(templates[kind % G_N_ELEMENTS(templates)]);
    g_string_replace(text, "%d", number, 1);
    return expr_parse_trusted(text->str);
}

static void swap_places(Sketch *sketch, int a, int b)
{
    const Name *name = sketch->names[a];
    const Expr *value = sketch->values[a];
    sketch->names[a] = sketch->names[b];
    sketch->values[a] = sketch->values[b];
    sketch->names[b] = name;
    sketch->values[b] = value;
}

static void add_attribute(Sketch *sketch, bool may_repeat)
{
    const Name *name = random_name(sketch);
    for (int i = 0; i < sketch->count && !may_repeat; i++)
        if (name_equal(sketch->names[i], name))
            return;
    sketch->names[sketch->count] = name;
    sketch->values[sketch->count++] = random_value(sketch, name);
    swap_places(sketch, sketch->count - 1, below(sketch, sketch->count));
}

static void remove_attributes(Sketch *sketch, int keep)
{
    while (sketch->count > keep)
        expr_unref(sketch->values[--sketch->count]);
}

static void mutate(Sketch *sketch)
{
    int event = below(sketch, 100);
    if (event == 0 || sketch->count == 0) {
        remove_attributes(sketch, 0);
        for (int n = 1 + below(sketch, NAME_COUNT); n > 0; n--)
            add_attribute(sketch, false);
    } else if (event < 8 && sketch->count < NAME_COUNT) {
        add_attribute(sketch, event == 1);
    } else if (event < 14) {
        swap_places(sketch, below(sketch, sketch->count), sketch->count - 1);
        remove_attributes(sketch, MAX(sketch->count - (event & 1), 1));
    }
    for (int n = below(sketch, event < 20 ? sketch->count : 4); n > 0; n--) {
        int place = below(sketch, sketch->count);
        expr_unref(sketch->values[place]);
        sketch->values[place] = random_value(sketch, sketch->names[place]);
    }
}

static const Ad *append_ad(GString *text, const Sketch *sketch, int format)
{
    AdBuilder *builder = ad_builder_new(NULL);
    g_string_append(text, syntaxes[format].opening);
    for (int i = 0; i < sketch->count; i++) {
        syntaxes[format].print(g_string_append(text, syntaxes[format].before), sketch->names[i],
                               sketch->values[i]);
        g_string_append(text, i + 1 < sketch->count ? syntaxes[format].after : syntaxes[format].after_last);
    }
    g_string_append(text, syntaxes[format].closing);
    for (int i = sketch->count - 1; i >= 0; i--)
        if (ad_builder_lookup(builder, sketch->names[i]) == NULL)
            ad_builder_take(builder, sketch->names[i], expr_ref(sketch->values[i]));
    return ad_builder_end(builder);
}

typedef struct {
    GString *text;
    GPtrArray *ads;
    GArray *lines; /* on which each ad starts */
    size_t read, last_line;
} Sample;

static void sample_clear(Sample *sample)
{
    g_string_free(sample->text, TRUE);
    g_ptr_array_unref(sample->ads);
    g_array_unref(sample->lines);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sample, sample_clear)

static Sample sample_new(int seed, int format, size_t bytes)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Sketch sketch = {.random = random};
    Sample sample = {g_string_new(NULL), ad_array_new(), g_array_new(FALSE, FALSE, sizeof(size_t)),
                     .last_line = 1};
    while (sample.text->len < bytes) {
        mutate(&sketch);
        size_t start = sample.text->len;
        g_array_append_val(sample.lines, sample.last_line);
        g_ptr_array_add(sample.ads, (gpointer)append_ad(sample.text, &sketch, format));
        for (size_t i = start; i < sample.text->len; i++)
            sample.last_line += sample.text->str[i] == '\n';
    }
    remove_attributes(&sketch, 0);
    return sample;
}

static void assert_next_ad(Sample *sample, const Ad *taken)
{
    g_autoptr(ConstAd) ad = taken;
    const Ad *expected = g_ptr_array_index(sample->ads, sample->read++);
    bool alike = ad_equal(ad, expected);
    const Name *name;
    const Expr *value;
    for (AdIter iter = {.ad = ad}; alike && ad_iter_next(&iter, &name, &value);)
        alike = expected->layout->names[ad_layout_find(expected->layout, name)] == name;
    if (!alike)
        ck_abort_msg("ad %zu differs", sample->read);
}

static bool check_ad(const Ad *ad, size_t line, void *data, G_GNUC_UNUSED GError **error)
{
    Sample *sample = data;
    if (sample->read == sample->ads->len || line != g_array_index(sample->lines, size_t, sample->read))
        ck_abort_msg("ad %zu is not on line %zu", sample->read + 1, line);
    assert_next_ad(sample, ad);
    return true;
}

START_TEST(text_reads_back)
{
    g_auto(Sample) sample = sample_new(_i, _i % FORMAT_COUNT, 1 << 20);
    ck_assert(ads_read_text("text", sample.text->str, sample.text->len, check_ad, &sample, NULL));
    ck_assert_uint_eq(sample.read, sample.ads->len);
}
END_TEST

static char *write_ads(const GPtrArray *ads, int format)
{
    GString *text = g_string_new(NULL);
    AdWriter *writer = ad_writer_new(format, text);
    for (guint i = 0; i < ads->len; i++)
        ad_writer_add(writer, ads->pdata[i]);
    ad_writer_end(writer);
    return g_string_free(text, FALSE);
}

START_TEST(deltas_are_written_as_whole_ads_are)
{
    g_auto(Sample) sample = sample_new(_i, AD_FORMAT_LONG, 1 << 18);
    g_autoptr(GPtrArray) deltas = ad_array_new();
    g_autoptr(GPtrArray) again = ad_array_new();
    ck_assert(ads_read_text("text", sample.text->str, sample.text->len, ads_collect, deltas, NULL));
    g_autofree char *whole = write_ads(sample.ads, _i), *text = write_ads(deltas, _i);
    ck_assert(strcmp(text, whole) == 0);
    ck_assert(ads_read_text("text", text, strlen(text), ads_collect, again, NULL));
    ck_assert_uint_eq(again->len, sample.ads->len);
    for (guint i = 0; i < again->len; i++)
        assert_next_ad(&sample, ad_ref(again->pdata[i]));
}
END_TEST

static bool read_as_file(const GString *text, AdSink sink, void *data, GError **error)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    ck_assert(
        g_file_set_contents_full(path, text->str, (gssize)text->len, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    bool succeeded = ads_read_file(path, sink, data, error);
    g_unlink(path);
    return succeeded;
}

START_TEST(a_large_file_reads_in_order_up_to_its_fault)
{
    g_auto(Sample) sample = sample_new(_i, _i, LARGE_BYTES);
    g_autoptr(GError) error = NULL;
    g_string_append(sample.text, "  ?\n");
    ck_assert(!read_as_file(sample.text, check_ad, &sample, &error));
    ck_assert_uint_eq(sample.read, sample.ads->len);
    g_autofree char *place = g_strdup_printf(":%zu:3: syntax error", sample.last_line);
    ck_assert_msg(strstr(error->message, place) != NULL, "%s", error->message);
}
END_TEST

START_TEST(a_nested_ad_that_looks_like_a_gap_stays_nested)
{
    g_autoptr(GString) text = g_string_new(NULL);
    guint count = 0;
    while (text->len < LARGE_BYTES)
        g_string_append_printf(text, " [ N = %u; Padding = \"%400s\"; Inner =\n[ a = 1 ] ]\n", count++, "");
    g_autoptr(GPtrArray) ads = ad_array_new();
    ck_assert(read_as_file(text, ads_collect, ads, NULL));
    ck_assert_uint_eq(ads->len, count);
    ck_assert(ad_lookup(ads->pdata[count - 1], NAME("N")) == expr_from_integer(count - 1));
}
END_TEST

static bool refuse_third(const Ad *ad, G_GNUC_UNUSED size_t line, void *count, GError **error)
{
    ad_unref(ad);
    if (++*(int *)count < 3)
        return true;
    g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "enough");
    return false;
}

START_TEST(the_sink_stops_a_large_read)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (text->len < LARGE_BYTES)
        g_string_append_printf(text, "A = \"%400s\"\n\n", "");
    g_autoptr(GError) error = NULL;
    int count = 0;
    ck_assert(!read_as_file(text, refuse_third, &count, &error));
    ck_assert_int_eq(count, 3);
    ck_assert(g_str_has_suffix(error->message, ":5: enough"));
}
END_TEST

typedef struct {
    const GString *text;
    int fd;
} Trickle;

static gpointer trickle(gpointer data)
{
    const Trickle *source = data;
    for (size_t sent = 0, size = 1; sent < source->text->len; size = size % 7 + 1)
        sent += write(source->fd, source->text->str + sent, MIN(size, source->text->len - sent));
    close(source->fd);
    return NULL;
}

/* Each read from this kind of socket gives one write. */
START_TEST(input_may_come_a_few_bytes_at_a_time)
{
    g_auto(Sample) sample = sample_new(_i, _i, 1 << 15);
    g_string_prepend(sample.text, "\xEF\xBB\xBF-- Schedd: ap\r\n");
    for (guint i = 0; i < sample.lines->len; i++)
        g_array_index(sample.lines, size_t, i)++;
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    dup2(ends[0], STDIN_FILENO);
    GThread *writer = g_thread_new("trickle", trickle, &(Trickle){sample.text, ends[1]});
    ck_assert(ads_read_file("-", check_ad, &sample, NULL));
    g_thread_join(writer);
    ck_assert_uint_eq(sample.read, sample.ads->len);
}
END_TEST

START_TEST(the_cache_takes_lines_and_survives_bad_ones)
{
    g_auto(Sample) sample = sample_new(_i, AD_FORMAT_LONG, 1 << 19);
    g_autoptr(AdCache) cache = ad_cache_new(SYNTAX_OLD);
    for (const char *line = sample.text->str, *end;
         (end = memchr(line, '\n', sample.text->str + sample.text->len - line)) != NULL; line = end + 1) {
        if (end > line) {
            g_autofree char *exact = g_memdup2(line, end - line);
            g_assert_true(ad_cache_add(cache, exact, end - line, NULL, NULL));
            continue;
        }
        size_t offset = 0;
        g_assert_false(ad_cache_add(cache, "Attr1 = 1 2", strlen("Attr1 = 1 2"), &offset, NULL));
        g_assert_cmpuint(offset, ==, strlen("Attr1 = 1 "));
        assert_next_ad(&sample, ad_cache_end_ad(cache));
        if (sample.read % 9 == 0 && ad_cache_add(cache, "Lost = 1", strlen("Lost = 1"), NULL, NULL))
            ad_cache_drop_ad(cache);
    }
    ck_assert_uint_eq(sample.read, sample.ads->len);
}
END_TEST

START_TEST(a_cluster_shares_its_storage)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int job = 0; job < 300; job++) {
        g_string_append_printf(text, "ProcId = %d\nRequirements = Memory > 1\n", job % 100);
        for (int i = 0; i < 40; i++)
            g_string_append_printf(text, "A%d = \"%d\"\n", i, i < 15 ? job / 100 : 0);
        g_string_append_c(text, '\n');
    }
    g_autoptr(GPtrArray) jobs = ad_array_new();
    ck_assert(ads_read_text("text", text->str, text->len, ads_collect, jobs, NULL));
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        ck_assert(ad_lookup(job, NAME("Requirements")) == ad_lookup(jobs->pdata[0], NAME("Requirements")));
        ck_assert(i % 100 == 0 || (job->base == jobs->pdata[i - i % 100] && job->count == 1));
    }
}
END_TEST

START_TEST(values_outlast_a_full_cache)
{
    enum {
        COUNT = 9000
    };
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < COUNT; i++)
        g_string_append_printf(text, "Same = \"x\"\nNew = { %d,%1000s\"y\" }\n\n", i, "");
    g_autoptr(GPtrArray) ads = ad_array_new();
    ck_assert(ads_read_text("text", text->str, text->len, ads_collect, ads, NULL));
    ck_assert_uint_eq(ads->len, COUNT);
    for (int i = 0; i < COUNT; i++) {
        g_assert_cmpstr(expr_literal(ad_lookup(ads->pdata[i], NAME("Same"))).string, ==, "x");
        g_assert_true(expr_child(ad_lookup(ads->pdata[i], NAME("New")), 0) == expr_from_integer(i));
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("properties");
    tcase_set_timeout(tests, 300);
    tcase_add_loop_test(tests, text_reads_back, 0, SEEDS * FORMAT_COUNT);
    tcase_add_loop_test(tests, deltas_are_written_as_whole_ads_are, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, a_large_file_reads_in_order_up_to_its_fault, 0, FORMAT_COUNT);
    tcase_add_test(tests, a_nested_ad_that_looks_like_a_gap_stays_nested);
    tcase_add_test(tests, the_sink_stops_a_large_read);
    tcase_add_loop_test(tests, input_may_come_a_few_bytes_at_a_time, 0, FORMAT_COUNT);
    tcase_add_loop_test(tests, the_cache_takes_lines_and_survives_bad_ones, 0, SEEDS);
    tcase_add_test(tests, a_cluster_shares_its_storage);
    tcase_add_test(tests, values_outlast_a_full_cache);
    Suite *suite = suite_create("formats");
    suite_add_tcase(suite, tests);
    return suite;
}
