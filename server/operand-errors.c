#include "server/operand-errors.h"

static void operand_error_free(void *data)
{
    Haggle__Miss *miss = data;
    g_free(miss->operand);
    g_free(miss->error);
    g_free(miss);
}

GPtrArray *operand_errors_new(void)
{
    return g_ptr_array_new_with_free_func(operand_error_free);
}

void operand_errors_add(GPtrArray *errors, const char *operand, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Haggle__Miss miss = HAGGLE__MISS__INIT;
    miss.operand = g_utf8_make_valid(operand, -1);
    miss.error = g_utf8_make_valid(sentence, -1);
    g_ptr_array_add(errors, g_memdup2(&miss, sizeof miss));
}

void reply_set_operand_errors(Haggle__Reply *reply, const GPtrArray *errors)
{
    reply->misses = (Haggle__Miss **)errors->pdata;
    reply->n_misses = errors->len;
}
