#include "tools/command.h"

int main(void)
{
    return 0;
}
