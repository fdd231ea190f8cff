/* The library comes with the driver, which most machines lack, so it is loaded by name. */
#include "worker/nvml.h"

#include "config/macros.h"

#include <dlfcn.h>
#include <string.h>

#define SHORT_ID "GPU-01234567"

typedef struct {
    unsigned long long total, free, used;
} MemoryBytes;

/* Each returns 0 for success. */
typedef struct {
    int (*start)(void), (*stop)(void), (*count)(unsigned *count), (*cuda_version)(int *version);
    int (*device)(unsigned index, void **device);
    int (*uuid)(void *device, char *text, unsigned size), (*name)(void *device, char *text, unsigned size);
    int (*memory)(void *device, MemoryBytes *bytes), (*capability)(void *device, int *major, int *minor);
} Nvml;

static bool load(Nvml *nvml)
{
    const struct {
        const char *symbol;
        void *place;
    } functions[] = {
        {"nvmlInit_v2", &nvml->start},
        {"nvmlShutdown", &nvml->stop},
        {"nvmlDeviceGetCount_v2", &nvml->count},
        {"nvmlSystemGetCudaDriverVersion", &nvml->cuda_version},
        {"nvmlDeviceGetHandleByIndex_v2", &nvml->device},
        {"nvmlDeviceGetUUID", &nvml->uuid},
        {"nvmlDeviceGetName", &nvml->name},
        {"nvmlDeviceGetMemoryInfo", &nvml->memory},
        {"nvmlDeviceGetCudaComputeCapability", &nvml->capability},
    };
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    for (size_t i = 0; library != NULL && i < G_N_ELEMENTS(functions); i++) {
        void *function = dlsym(library, functions[i].symbol);
        if (function == NULL) {
            g_warning("offering no GPU: the NVIDIA driver is too old to have %s", functions[i].symbol);
            return false;
        }
        memcpy(functions[i].place, &function, sizeof function);
    }
    return library != NULL;
}

/* CUDA_VISIBLE_DEVICES lists positions, or the starts of UUIDs. */
static bool is_visible(unsigned index, const char *uuid)
{
    const char *visible = g_getenv("CUDA_VISIBLE_DEVICES");
    if (visible == NULL || strcmp(visible, "all") == 0)
        return true;
    g_autofree char *position = g_strdup_printf("%u", index);
    g_auto(GStrv) items = macro_split_list(visible);
    for (GStrv item = items; *item != NULL; item++)
        if (strcmp(*item, position) == 0 || g_str_has_prefix(uuid, *item))
            return true;
    return false;
}

static const Ad *describe(const Nvml *nvml, void *device, const char *uuid)
{
    AdBuilder *gpu = ad_builder_new(NULL);
    g_autofree char *id = g_strndup(uuid, strlen(SHORT_ID));
    ad_builder_set_string(gpu, NAME("Id"), id);
    ad_builder_set_string(gpu, NAME("DeviceUuid"), uuid + strlen("GPU-"));
    char name[96];
    if (nvml->name(device, name, sizeof name) == 0)
        ad_builder_set_string(gpu, NAME("DeviceName"), name);
    MemoryBytes bytes;
    if (nvml->memory(device, &bytes) == 0)
        ad_builder_set(gpu, NAME("GlobalMemoryMb"), value_integer((int64_t)(bytes.total >> 20)));
    int major = 0, minor = 0, version = 0;
    if (nvml->capability(device, &major, &minor) == 0)
        ad_builder_set(gpu, NAME("Capability"), value_real((10 * major + minor) / 10.0));
    if (nvml->cuda_version(&version) == 0)
        ad_builder_set(gpu, NAME("MaxSupportedVersion"), value_integer(version));
    return ad_builder_end(gpu);
}

GPtrArray *nvml_find_gpus(void)
{
    GPtrArray *gpus = ad_array_new();
    Nvml nvml;
    if (!load(&nvml))
        return gpus;
    unsigned count = 0;
    int status = nvml.start();
    if (status != 0 || (status = nvml.count(&count)) != 0)
        g_warning("offering no GPU: NVML gives error %d; see nvidia-smi", status);
    for (unsigned i = 0; i < count; i++) {
        void *device = NULL;
        char uuid[96];
        if ((status = nvml.device(i, &device)) != 0 || (status = nvml.uuid(device, uuid, sizeof uuid)) != 0)
            g_warning("not offering GPU %u: NVML gives error %d; see nvidia-smi", i, status);
        else if (is_visible(i, uuid))
            g_ptr_array_add(gpus, (void *)describe(&nvml, device, uuid));
    }
    nvml.stop();
    return gpus;
}
