#include "os/listeners.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/word_list.h"

void tt_list_ip_address(const struct sockaddr *address, char *list, size_t size) {
    char text[INET6_ADDRSTRLEN] = "";
    const void *any = address;
    if (address->sa_family == AF_INET)
        inet_ntop(AF_INET, &((const struct sockaddr_in *)any)->sin_addr, text, sizeof text);
    if (address->sa_family == AF_INET6)
        inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)any)->sin6_addr, text, sizeof text);
    tt_span word = tt_span_of(text);
    bool is_anyones = tt_span_starts(word, "127.") || tt_span_starts(word, "169.254.") ||
                      tt_span_is(word, "::1") || tt_span_starts(word, "fe80:");
    if (!is_anyones) tt_word_list_add(list, size, word);
}

/* A bridge for containers, or a cluster's service, has the same address on every machine. */
static bool is_on_every_machine(const char *interface) {
    static const char *const prefixes[] = {"docker", "br-",       "virbr",       "lxcbr",
                                           "podman", "kube-ipvs", "nodelocaldns"};
    for (size_t i = 0; i < TT_COUNT(prefixes); i++)
        if (tt_span_starts(tt_span_of(interface), prefixes[i])) return true;
    return false;
}

void tt_list_machine_names(char *list, size_t size) {
    char name[256] = "";
    if (gethostname(name, sizeof name - 1) == 0 && strcmp(name, "localhost") != 0)
        tt_word_list_add(list, size, tt_span_of(name));
    struct ifaddrs *first = NULL;
    if (getifaddrs(&first) != 0) return;
    /* The long ones come last, since the list may fill up. */
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < TT_COUNT(families); i++)
        for (const struct ifaddrs *each = first; each; each = each->ifa_next)
            if (each->ifa_addr && each->ifa_addr->sa_family == families[i] &&
                !is_on_every_machine(each->ifa_name))
                tt_list_ip_address(each->ifa_addr, list, size);
    freeifaddrs(first);
}
