/* Preloaded into a process, kills it at its Nth call that changes or syncs a file, SQLite's calls
 * included. A write is half done first. */
#define _GNU_SOURCE /* NOLINT: for RTLD_NEXT */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int kill_switch_countdown; /* N; 0 is off */

static int due(void)
{
    return kill_switch_countdown > 0 && --kill_switch_countdown == 0;
}

#define WRAP(type, name, parameters, arguments, last_act) \
    type name parameters                                  \
    {                                                     \
        __typeof__(name) *real = dlsym(RTLD_NEXT, #name); \
        if (due()) {                                      \
            (void)(last_act);                             \
            (void)raise(SIGKILL);                         \
        }                                                 \
        return real arguments;                            \
    }

WRAP(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size),
     real(fd, data, size / 2))
WRAP(ssize_t, pwrite64, (int fd, const void *data, size_t size, off64_t at), (fd, data, size, at),
     real(fd, data, size / 2, at))
WRAP(int, fsync, (int fd), (fd), 0)
WRAP(int, fdatasync, (int fd), (fd), 0)
WRAP(int, rename, (const char *from, const char *to), (from, to), 0)
WRAP(int, link, (const char *from, const char *to), (from, to), 0)
WRAP(int, unlink, (const char *path), (path), 0)
WRAP(int, unlinkat, (int fd, const char *path, int flags), (fd, path, flags), 0)
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), 0)
WRAP(int, rmdir, (const char *path), (path), 0)
