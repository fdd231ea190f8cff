/* The live pool's decoder: a stream of requests, and the ads and selections in them. */
#include "collector/projection.h"
#include "collector/rpc/ad-list.h"
#include "collector/selector.h"
#include "tests/fuzz/fuzz.h"

static void check_stored_form(const Ad *ad)
{
    g_autoptr(AdEncoder) encoder = ad_encoder_new();
    const GByteArray *bytes = ad_encode(encoder, ad);
    g_autoptr(ConstAd) copy = ad_decode(bytes->data, bytes->len, ad->base, NULL);
    fuzz_require(copy != NULL && ad_size(copy) == ad_size(ad)
                     ? NULL
                     : "an ad that was taken in can be read from disk");
}

static void read_ads(const Haggle__AdList *list)
{
    g_autoptr(GPtrArray) ads = ad_array_new();
    g_autoptr(GError) error = NULL;
    g_assert_true(ad_list_unpack(list, ads, &error) == (error == NULL));
    for (guint i = 0; i < ads->len; i++)
        check_stored_form(ads->pdata[i]);
    g_autoptr(GPtrArray) names = projection_names((char *[]){"Requirements"}, 1, ads);
    g_autoptr(Haggle__AdList) packed = ad_list_pack_some((const Ad *const *)ads->pdata, ads->len, names);
    g_autoptr(GPtrArray) copies = ad_array_new();
    fuzz_require(ad_list_unpack(packed, copies, NULL) && copies->len == ads->len ? NULL
                                                                                 : "ads can be sent on");
}

static void read_selection(const Haggle__Selection *selection)
{
    g_autoptr(Selector) selector = selector_new(selection, NULL);
    if (selector != NULL)
        selector_has_id(selector, (JobId){1, 0});
}

static void read_request(const Haggle__Request *request)
{
    if (request->kind_case == HAGGLE__REQUEST__KIND_ADVERTISE)
        read_ads(request->advertise->ads);
    if (request->kind_case == HAGGLE__REQUEST__KIND_SUBMIT)
        read_ads(request->submit->jobs);
    if (request->kind_case == HAGGLE__REQUEST__KIND_FINISH)
        read_ads(request->finish->usage);
    if (request->kind_case == HAGGLE__REQUEST__KIND_QUERY)
        read_selection(request->query->selection);
    if (request->kind_case == HAGGLE__REQUEST__KIND_ACT) {
        read_ads(request->act->edits);
        read_selection(request->act->selection);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GInputStream) stream = g_memory_input_stream_new_from_data(data, (gssize)size, NULL);
    for (size_t length = 0; message_read_length(stream, &length, NULL);) {
        /* Few mutations would keep the length right. */
        length = length > size ? size - sizeof(uint32_t) : length;
        g_autoptr(Haggle__Request) request = message_read(stream, &haggle__request__descriptor, length, NULL);
        if (request == NULL)
            break;
        read_request(request);
    }
    return 0;
}
