/* What expressions evaluate to, and the one definition of each operator.
 *
 * A value owns nothing. Its string, list or ad lives in an expression, or in the evaluator that
 * computed it until that evaluator is reset. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    VALUE_UNDEFINED,
    VALUE_ERROR,
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_AD,
    VALUE_ABSOLUTE_TIME,
    VALUE_RELATIVE_TIME,
} ValueType;

/* Read through value_list_length() and its neighbours in eval.h. */
typedef struct ListValue ListValue;
typedef struct AdValue AdValue;

typedef struct {
    ValueType type;
    union {
        uint32_t length; /* of a string */
        int32_t offset;  /* of an absolute time: seconds east of UTC */
    };
    union {
        int64_t integer;    /* also a boolean (0 or 1) and an absolute time */
        double real;        /* also a relative time */
        const char *string; /* NUL-terminated */
        const ListValue *list;
        const AdValue *ad;
    };
} Value;

typedef enum {
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_MODULO,
    OP_LESS,
    OP_LESS_OR_EQUAL,
    OP_GREATER,
    OP_GREATER_OR_EQUAL,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_IS,
    OP_ISNT,
    OP_AND,
    OP_OR,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_SHIFT_RIGHT_UNSIGNED,
    OP_ELVIS,
    OP_NEGATE,
    OP_PLUS,
    OP_NOT,
    OP_BIT_NOT,
} Operator;

/* Any binary operator. For &&, || and ?: it gives what evaluation would, short-circuit included. */
Value value_apply(Operator op, Value left, Value right);
Value value_apply_unary(Operator op, Value operand);

#define VALUE_OF_UNDEFINED ((Value){.type = VALUE_UNDEFINED})
#define VALUE_OF_ERROR ((Value){.type = VALUE_ERROR})

static inline Value value_boolean(bool truth)
{
    return (Value){.type = VALUE_BOOLEAN, .integer = truth};
}

static inline Value value_integer(int64_t integer)
{
    return (Value){.type = VALUE_INTEGER, .integer = integer};
}

static inline Value value_real(double real)
{
    return (Value){.type = VALUE_REAL, .real = real};
}

/* The whole part as an integer, or error if there is none that fits. */
static inline Value value_truncated(double real)
{
    return real >= -0x1p63 && real < 0x1p63 ? value_integer((int64_t)real) : VALUE_OF_ERROR;
}

/* Borrows the text, which has a NUL at text[length]. */
static inline Value value_string(const char *text, size_t length)
{
    return (Value){.type = VALUE_STRING, .length = (uint32_t)length, .string = text};
}

/* The same for a C string. NULL gives undefined. */
static inline Value value_cstring(const char *text)
{
    return text != NULL ? value_string(text, strlen(text)) : VALUE_OF_UNDEFINED;
}

/* Booleans count as 0 and 1. Leaves *number alone if the value is no number. */
static inline bool value_to_number(Value value, double *number)
{
    if (value.type == VALUE_REAL)
        *number = value.real;
    else if (value.type == VALUE_INTEGER || value.type == VALUE_BOOLEAN)
        *number = (double)value.integer;
    else
        return false;
    return true;
}

/* True, or a number other than zero: what Requirements and constraints must be. */
static inline bool value_is_true(Value value)
{
    double number = 0;
    return value_to_number(value, &number) && number != 0;
}
