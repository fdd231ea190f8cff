/* Functions of regular expressions. */
#include "classad/builtins/builtins.h"
#include "classad/builtins/regex.h"

#include <string.h>

static Value matches(const BuiltinCall *call, Value subject)
{
    Regex *regex = regex_compile(call->evaluator, call->arguments[0].string, call_string(call, 2, ""));
    return regex != NULL ? regex_test(call->evaluator, regex, subject.string, subject.length)
                         : VALUE_OF_ERROR;
}

Value builtin_regexp(const BuiltinCall *call)
{
    return matches(call, call->arguments[1]);
}

/* As in HTCondor, a malformed pattern matches no item. */
Value builtin_regexp_member(const BuiltinCall *call)
{
    Value result = value_boolean(false);
    for (size_t i = 0; i < value_list_length(call->arguments[1]); i++) {
        Value item = evaluator_recover(call->evaluator, call_item(call, call->arguments[1], i));
        if (item.type == VALUE_UNDEFINED)
            result = item;
        else if (item.type != VALUE_STRING)
            return VALUE_OF_ERROR;
        else if (value_is_true(matches(call, item)))
            return value_boolean(true);
    }
    return result;
}

Value builtin_replace(const BuiltinCall *call)
{
    Evaluator *evaluator = call->evaluator;
    Value subject = call->arguments[1];
    const char *options = call_string(call, 3, "");
    bool keeps_rest = (call->variant & REPLACE_KEEPS_REST) || strchr(options, 'f') != NULL;
    bool every_match = (call->variant & REPLACE_EVERY_MATCH) || strchr(options, 'g') != NULL;
    Regex *regex = regex_compile(evaluator, call->arguments[0].string, options);
    if (regex == NULL)
        return VALUE_OF_ERROR;
    GString *text = evaluator_buffer(evaluator);
    size_t done = 0;
    bool was_empty = false;
    do {
        RegexMatch match = regex_search(evaluator, regex, subject.string, subject.length, done, was_empty);
        if (match.groups == 0)
            break;
        if (match.groups < 0 || match.offsets[0] < done || match.offsets[1] < match.offsets[0])
            return VALUE_OF_ERROR;
        if (keeps_rest)
            g_string_append_len(text, subject.string + done, (gssize)(match.offsets[0] - done));
        if (!regex_expand(evaluator, text, call->arguments[2].string, subject.string, match))
            return VALUE_OF_ERROR;
        done = match.offsets[1];
        was_empty = match.offsets[0] == done;
    } while (every_match);
    if (keeps_rest)
        g_string_append(text, subject.string + done);
    return call_finish_text(call, text);
}
