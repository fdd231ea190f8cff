#include "config/range.h"

#include <math.h>

bool config_get_at_least(const Config *config, const char *knob, double least, double *value, GError **error)
{
    double number = NAN;
    if (!config_get_number(config, knob, &number, error))
        return false;
    if (isnan(number))
        return true;
    if (number < least || isinf(number)) {
        g_autofree char *origin = config_origin(config, knob);
        g_set_error(error, CONFIG_ERROR, CONFIG_ERROR_INVALID, "%s: %s must be finite and at least %g",
                    origin, knob, least);
        return false;
    }
    *value = number;
    return true;
}
