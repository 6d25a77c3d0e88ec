#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK = 40000
};

static void *work(void *data)
{
    long *value = data;
    long count = *value;
    for (*value = 0; count > 0; count--) {
        char *block = calloc(BLOCK + 1, 1);
        if (!block)
            abort();
        *value += (long)strlen(memset(block, 'x', BLOCK));
        free(block);
    }
    return NULL;
}

int main(void)
{
    char line[32];
    pthread_t thread;
    long value = fgets(line, sizeof line, stdin) ? strtol(line, NULL, 10) : 0;
    if (pthread_create(&thread, NULL, work, &value) != 0 || pthread_join(thread, NULL) != 0)
        return 1;
    return printf("%ld\n", value) < 0 || fputs("finished\n", stderr) < 0;
}
