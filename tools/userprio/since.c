/* haggle userprio -since: the hours that each submitter was given, against its target share. */
#include "classad/literal.h"
#include "tools/output/duration.h"
#include "tools/output/output.h"
#include "tools/output/phrases.h"
#include "tools/userprio/delivery.h"
#include "tools/userprio/userprio.h"

#include <math.h>
#include <string.h>

enum {
    HOUR = 3600,
    MIB_PER_GIB = 1024,
};

static const Ad *delivery_ad(const Delivery *delivery, const char *name, const double *meters)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("Name"), name);
    ad_builder_set(builder, NAME("Since"), value_integer(delivery->from));
    const struct {
        const Name *name;
        double unit;
    } figures[METER_COUNT] = {{NAME("CoreHours"), HOUR},
                              {NAME("GpuHours"), HOUR},
                              {NAME("MemoryGiBHours"), (double)HOUR * MIB_PER_GIB},
                              {NAME("Share"), delivery->totals[METER_WEIGHT]},
                              {NAME("TargetShare"), delivery->totals[METER_TARGET]}};
    for (DeliveryMeter meter = 0; meter < METER_COUNT; meter++)
        if (figures[meter].unit > 0)
            ad_builder_set(builder, figures[meter].name, value_real(meters[meter] / figures[meter].unit));
    return ad_builder_end(builder);
}

static int compare_by_share(const void *left, const void *right)
{
    const Ad *a = *(const Ad *const *)left, *b = *(const Ad *const *)right;
    double first = literal_number(a, NAME("Share")), second = literal_number(b, NAME("Share"));
    return first != second ? (first < second) - (first > second)
                           : strcmp(literal_string(a, NAME("Name")), literal_string(b, NAME("Name")));
}

static void print_table(const Delivery *delivery, const GPtrArray *ads)
{
    static const TableColumn columns[] = {{"Submitter", ALIGN_LEFT},  {"Core-hours", ALIGN_RIGHT},
                                          {"GPU-hours", ALIGN_RIGHT}, {"GiB-hours", ALIGN_RIGHT},
                                          {"Share", ALIGN_RIGHT},     {"Target", ALIGN_RIGHT},
                                          {"Over", ALIGN_RIGHT}};
    const Name *const hours[] = {NAME("CoreHours"), NAME("GpuHours"), NAME("MemoryGiBHours")};
    bool has_target = delivery->totals[METER_TARGET] > 0;
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns) - (has_target ? 0 : 2));
    for (guint i = 0; i < ads->len; i++) {
        const Ad *ad = ads->pdata[i];
        double share = 100 * literal_number(ad, NAME("Share")),
               target = 100 * literal_number(ad, NAME("TargetShare"));
        table_add(table, literal_string(ad, NAME("Name")));
        for (size_t j = 0; j < G_N_ELEMENTS(hours); j++)
            table_addf(table, "%.2f", literal_number(ad, hours[j]));
        table_addf(table, "%.1f%%", share);
        if (has_target) {
            table_addf(table, "%.1f%%", target);
            table_addf(table, "%+.1f", round(10 * (share - target)) / 10 + 0.0);
        }
    }
    print_prose(STYLE_BOLD, "In the last %s, the pool delivered %s core-hours.",
                duration_format(delivery->now - delivery->from).text,
                amount(delivery->totals[METER_CPUS] / HOUR).text);
    output_text("\n");
    table_print(table);
    output_text("\n");
    print_prose(
        STYLE_DIM, "Share is of the slot weight delivered.%s",
        has_target ? " Target is what fair share would have made of it, given what each had asked for." : "");
}

bool userprio_since(const char *duration, AdOutput *output, GError **error)
{
    int64_t length = 0;
    g_autoptr(Delivery) delivery =
        duration_parse(duration, &length, error) ? delivery_read(length, error) : NULL;
    if (delivery == NULL)
        return false;
    ad_output_set_user_maps(output, delivery->user_maps);

    g_autoptr(GPtrArray) ads = ad_array_new();
    GHashTableIter iter;
    void *name, *recipient;
    for (g_hash_table_iter_init(&iter, delivery->recipients);
         g_hash_table_iter_next(&iter, &name, &recipient);) {
        const double *meters = ((const Recipient *)recipient)->seconds;
        if (meters[METER_CPUS] + meters[METER_WEIGHT] + meters[METER_TARGET] > 0)
            g_ptr_array_add(ads, (void *)delivery_ad(delivery, name, meters));
    }
    g_ptr_array_sort(ads, compare_by_share);
    g_autoptr(GPtrArray) selected = ad_output_select(output, ads, delivery->now, NULL);
    bool prints_ads = ad_output_prints_ads(output);
    if (prints_ads)
        ad_output_print(output, selected, delivery->now);
    else
        print_table(delivery, selected);
    for (guint i = 0; i < delivery->blind_spots->len; i++) {
        const char *sentence = delivery->blind_spots->pdata[i];
        if (prints_ads)
            output_warning("%s", sentence);
        else
            print_prose(STYLE_DIM, "%s", sentence);
    }
    return true;
}
