/* Stands in for NVIDIA's library. NVML_GPUS names a file with a line for each GPU, in the form of
 * `nvidia-smi --query-gpu=uuid,memory.total,compute_cap,name --format=csv,noheader,nounits`. */
#include <stdio.h>
#include <stdlib.h>

enum {
    DRIVER_NOT_LOADED = 9,
    GPU_IS_LOST = 15,
};

typedef struct {
    char uuid[64], name[64];
    unsigned long long mebibytes;
    int major, minor;
} Gpu;

static Gpu gpus[16];
static unsigned gpu_count;

int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlSystemGetCudaDriverVersion(int *version);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu **gpu);
int nvmlDeviceGetUUID(const Gpu *gpu, char *text, unsigned size);
int nvmlDeviceGetName(const Gpu *gpu, char *text, unsigned size);
int nvmlDeviceGetMemoryInfo(const Gpu *gpu, unsigned long long *bytes);
int nvmlDeviceGetCudaComputeCapability(const Gpu *gpu, int *major, int *minor);

int nvmlInit_v2(void)
{
    const char *path = getenv("NVML_GPUS");
    FILE *file = path != NULL ? fopen(path, "re") : NULL;
    if (file == NULL)
        return DRIVER_NOT_LOADED;
    Gpu *gpu = gpus;
    /* NOLINTNEXTLINE(cert-err34-c): the test writes the file */
    while (fscanf(file, " %63[^,], %llu, %d.%d, %63[^\n]", gpu->uuid, &gpu->mebibytes, &gpu->major,
                  &gpu->minor, gpu->name) == 5)
        gpu++;
    gpu_count = gpu - gpus;
    return fclose(file);
}

int nvmlShutdown(void)
{
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = gpu_count;
    return 0;
}

int nvmlSystemGetCudaDriverVersion(int *version)
{
    *version = 12040;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu **gpu)
{
    *gpu = &gpus[index];
    return gpus[index].mebibytes > 0 ? 0 : GPU_IS_LOST;
}

int nvmlDeviceGetUUID(const Gpu *gpu, char *text, unsigned size)
{
    return snprintf(text, size, "%s", gpu->uuid) < 0;
}

int nvmlDeviceGetName(const Gpu *gpu, char *text, unsigned size)
{
    return snprintf(text, size, "%s", gpu->name) < 0;
}

int nvmlDeviceGetMemoryInfo(const Gpu *gpu, unsigned long long *bytes)
{
    bytes[0] = bytes[1] = gpu->mebibytes << 20;
    bytes[2] = 0;
    return 0;
}

int nvmlDeviceGetCudaComputeCapability(const Gpu *gpu, int *major, int *minor)
{
    *major = gpu->major;
    *minor = gpu->minor;
    return 0;
}
