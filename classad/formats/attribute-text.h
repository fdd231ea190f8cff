/* The text of one attribute of an ad, in each format. */
#pragma once

#include "classad/ad.h"

void long_attribute_print(GString *out, const Name *name, const Expr *value);
void bracketed_attribute_print(GString *out, const Name *name, const Expr *value);
void json_attribute_print(GString *out, const Name *name, const Expr *value);
void json_line_attribute_print(GString *out, const Name *name, const Expr *value);
void xml_attribute_print(GString *out, const Name *name, const Expr *value);

/* Strings hold any bytes, and JSON and XML only UTF-8. NULL if the text is valid already; otherwise a copy,
 * for g_free(), with U+FFFD for each bad byte. */
char *utf8_repair(const char *text, size_t length);
