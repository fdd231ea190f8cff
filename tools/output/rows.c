#include "tools/output/rows.h"

Rows rows_begin(Json *json, const char *key)
{
    if (json != NULL)
        json_begin_array(json, key);
    return (Rows){json, NULL};
}

static Table *table_for(const RowField *fields, size_t count)
{
    g_autofree TableColumn *columns = g_new(TableColumn, count);
    size_t shown = 0;
    for (size_t i = 0; i < count; i++)
        if (fields[i].column.heading != NULL)
            columns[shown++] = fields[i].column;
    return table_new(columns, shown);
}

static void add_cell(Table *table, const RowField *field)
{
    if (field->text == NULL && field->value.type == VALUE_INTEGER)
        table_add_integer(table, field->value.integer);
    else
        table_add(table, field->text ?: field->value.type == VALUE_STRING ? field->value.string : "");
    table_style(table, field->style);
}

void rows_add(Rows *rows, const RowField *fields, size_t count)
{
    if (rows->json != NULL)
        json_begin_object(rows->json, NULL);
    else if (rows->table == NULL)
        rows->table = table_for(fields, count);
    for (const RowField *field = fields; field < fields + count; field++) {
        if (rows->json != NULL && field->key != NULL)
            json_value(rows->json, field->key, field->value);
        else if (rows->json == NULL && field->column.heading != NULL)
            add_cell(rows->table, field);
    }
    if (rows->json != NULL)
        json_end_object(rows->json);
}

bool rows_end(Rows *rows, const char *title)
{
    g_autoptr(Table) table = g_steal_pointer(&rows->table);
    if (rows->json != NULL)
        json_end_array(rows->json);
    else if (table != NULL && title != NULL)
        table_print_section(table, title);
    else if (table != NULL)
        table_print(table);
    return table != NULL;
}
