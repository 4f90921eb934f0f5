/* The I/O Registry has the GPU's use. IOReport, which is private and may be absent, has its clock and energy.
 */
#include "os/apple_chip.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <sys/sysctl.h>

#include "base/buf.h"
#include "os/darwin_frameworks.h"

/* The frameworks' own types and numbers, declared here so that no SDK is needed to check the build. */
typedef const void *object;
typedef unsigned entry;
enum { UTF8 = 0x08000100, FLOAT64 = 6, ENTRY_NAME_BYTES = 128 };

typedef struct {
    object handle, channels, last_sample;
} subscription;

struct tt_chip {
    void (*release)(object);
    unsigned long (*type_of)(object), (*string_type)(void), (*number_type)(void), (*array_type)(void),
        (*dictionary_type)(void), (*data_type)(void);
    object (*make_string)(object, const char *, uint32_t), (*value_of)(object, object),
        (*item_of)(object, long), (*copy_dictionary)(object, long, object);
    unsigned char (*get_text)(object, char *, long, uint32_t), (*get_number)(object, long, void *);
    long (*count_of)(object), (*length_of)(object);
    const uint8_t *(*bytes_of)(object);

    object (*matching)(const char *), (*copy_property)(entry, object, object, uint32_t);
    int (*find_services)(entry, object, entry *), (*children)(entry, const char *, entry *),
        (*name_of)(entry, char *), (*release_entry)(entry);
    entry (*next)(entry);

    object (*copy_channels)(object, object, uint64_t, uint64_t, uint64_t),
        (*subscribe)(void *, object, object *, uint64_t, object), (*sample)(object, object, object),
        (*difference)(object, object, object), (*channel_name)(object), (*channel_unit)(object),
        (*state_name)(object, int32_t);
    int64_t (*amount)(object, int32_t), (*residency)(object, int32_t);
    int32_t (*state_count)(object);

    entry gpu;
    subscription energy, states;
};

#define SET(member, address) (chip->member = (__typeof__(chip->member))(address))

static bool load_registry(tt_chip *chip) {
#define CF(member, symbol) SET(member, tt_framework_symbol("CoreFoundation", symbol))
#define IO(member, symbol) SET(member, tt_framework_symbol("IOKit", symbol))
    return CF(release, "CFRelease") && CF(type_of, "CFGetTypeID") && CF(string_type, "CFStringGetTypeID") &&
           CF(number_type, "CFNumberGetTypeID") && CF(array_type, "CFArrayGetTypeID") &&
           CF(dictionary_type, "CFDictionaryGetTypeID") && CF(data_type, "CFDataGetTypeID") &&
           CF(make_string, "CFStringCreateWithCString") && CF(value_of, "CFDictionaryGetValue") &&
           CF(item_of, "CFArrayGetValueAtIndex") && CF(copy_dictionary, "CFDictionaryCreateMutableCopy") &&
           CF(get_text, "CFStringGetCString") && CF(get_number, "CFNumberGetValue") &&
           CF(count_of, "CFArrayGetCount") && CF(length_of, "CFDataGetLength") &&
           CF(bytes_of, "CFDataGetBytePtr") && IO(matching, "IOServiceMatching") &&
           IO(copy_property, "IORegistryEntryCreateCFProperty") &&
           IO(find_services, "IOServiceGetMatchingServices") &&
           IO(children, "IORegistryEntryGetChildIterator") && IO(name_of, "IORegistryEntryGetName") &&
           IO(release_entry, "IOObjectRelease") && IO(next, "IOIteratorNext");
}

static bool load_report(tt_chip *chip) {
    void *library = dlopen("/usr/lib/libIOReport.dylib", RTLD_LAZY);
#define REPORT(member, symbol) SET(member, dlsym(library, "IOReport" symbol))
    return library && REPORT(copy_channels, "CopyChannelsInGroup") &&
           REPORT(subscribe, "CreateSubscription") && REPORT(sample, "CreateSamples") &&
           REPORT(difference, "CreateSamplesDelta") && REPORT(channel_name, "ChannelGetChannelName") &&
           REPORT(channel_unit, "ChannelGetUnitLabel") && REPORT(state_name, "StateGetNameForIndex") &&
           REPORT(amount, "SimpleGetIntegerValue") && REPORT(residency, "StateGetResidency") &&
           REPORT(state_count, "StateGetCount");
}

/* CoreFoundation crashes on NULL or the wrong type, so these take both. */

static void release(const tt_chip *chip, object thing) {
    if (thing) chip->release(thing);
}

static bool is_a(const tt_chip *chip, object thing, unsigned long (*type)(void)) {
    return thing && chip->type_of(thing) == type();
}

static object member(const tt_chip *chip, object dictionary, const char *name) {
    if (!is_a(chip, dictionary, chip->dictionary_type)) return NULL;
    object key = chip->make_string(NULL, name, UTF8), value = chip->value_of(dictionary, key);
    release(chip, key);
    return value;
}

static long count_of(const tt_chip *chip, object array) {
    return is_a(chip, array, chip->array_type) ? chip->count_of(array) : 0;
}

static double number_of(const tt_chip *chip, object thing) {
    double number = NAN;
    if (is_a(chip, thing, chip->number_type)) chip->get_number(thing, FLOAT64, &number);
    return number;
}

static void copy_text(const tt_chip *chip, object thing, char *out, size_t size) {
    if (!is_a(chip, thing, chip->string_type) || !chip->get_text(thing, out, (long)size, UTF8)) *out = '\0';
}

static object copy_property(const tt_chip *chip, entry service, const char *name) {
    object key = chip->make_string(NULL, name, UTF8), value = chip->copy_property(service, key, NULL, 0);
    release(chip, key);
    return value;
}

/* The first of a class that has this name, or any name for NULL; or 0. */
static entry find_service(const tt_chip *chip, const char *class, const char *wanted) {
    entry services = 0, service = 0;
    if (chip->find_services(0, chip->matching(class), &services) != 0) return 0;
    while ((service = chip->next(services))) {
        char name[ENTRY_NAME_BYTES] = "";
        if (!wanted || (chip->name_of(service, name) == 0 && strcmp(name, wanted) == 0)) break;
        chip->release_entry(service);
    }
    chip->release_entry(services);
    return service;
}

static void read_state_table(const tt_chip *chip, tt_chip_facts *facts) {
    entry manager = find_service(chip, "AppleARMIODevice", "pmgr");
    if (!manager) return;
    object table = copy_property(chip, manager, "voltage-states9");
    if (is_a(chip, table, chip->data_type) && chip->length_of(table) > 0) {
        facts->state_table_bytes = TT_MIN((size_t)chip->length_of(table), sizeof facts->state_table);
        memcpy(facts->state_table, chip->bytes_of(table), facts->state_table_bytes);
    }
    release(chip, table);
    chip->release_entry(manager);
}

static subscription subscribe(const tt_chip *chip, const char *group_name, const char *subgroup_name) {
    object group = chip->make_string(NULL, group_name, UTF8),
           subgroup = subgroup_name ? chip->make_string(NULL, subgroup_name, UTF8) : NULL,
           offered = chip->copy_channels(group, subgroup, 0, 0, 0);
    subscription result = {0};
    /* Whether the call keeps the copy is not documented, so it is never released. */
    if (offered)
        result.handle =
            chip->subscribe(NULL, chip->copy_dictionary(NULL, 0, offered), &result.channels, 0, NULL);
    release(chip, offered), release(chip, subgroup), release(chip, group);
    return result;
}

tt_chip *tt_chip_open(tt_chip_facts *facts) {
    size_t size = sizeof facts->name - 1;
    if (sysctlbyname("machdep.cpu.brand_string", facts->name, &size, NULL, 0) != 0 ||
        !tt_span_starts(tt_span_of(facts->name), "Apple"))
        return NULL;
    tt_chip *chip = tt_alloc(1, sizeof *chip);
    if (load_registry(chip)) chip->gpu = find_service(chip, "IOAccelerator", NULL);
    if (!chip->gpu) {
        free(chip);
        return NULL;
    }
    read_state_table(chip, facts);
    if (load_report(chip)) {
        chip->energy = subscribe(chip, "Energy Model", NULL);
        chip->states = subscribe(chip, "GPU Stats", "GPU Performance States");
    }
    return chip;
}

/* Clients are not registered as services, so they are found only as the GPU's children. */
static void read_clients(const tt_chip *chip, tt_chip_reading *reading) {
    entry children = 0;
    if (chip->children(chip->gpu, "IOService", &children) != 0) return;
    for (entry child; reading->client_count < TT_MAX_GPU_CLIENTS && (child = chip->next(children));) {
        struct tt_gpu_client *client = &reading->clients[reading->client_count++];
        object creator = copy_property(chip, child, "IOUserClientCreator"),
               uses = copy_property(chip, child, "AppUsage");
        copy_text(chip, creator, client->creator, sizeof client->creator);
        for (long i = 0; i < count_of(chip, uses); i++)
            client->gpu_ns +=
                fmax(number_of(chip, member(chip, chip->item_of(uses, i), "accumulatedGPUTime")), 0);
        release(chip, creator), release(chip, uses);
        chip->release_entry(child);
    }
    chip->release_entry(children);
}

static void take_energy(const tt_chip *chip, object channel, const char *name, tt_chip_reading *reading) {
    if (!strstr(name, "PU Energy") || reading->channel_count == TT_MAX_ENERGY_CHANNELS) return;
    struct tt_energy_channel *taken = &reading->channels[reading->channel_count++];
    tt_span_copy(taken->name, sizeof taken->name, tt_span_of(name));
    copy_text(chip, chip->channel_unit(channel), taken->unit, sizeof taken->unit);
    taken->amount = (double)chip->amount(channel, 0);
}

static void take_states(const tt_chip *chip, object channel, const char *name, tt_chip_reading *reading) {
    if (strcmp(name, "GPUPH") != 0 || reading->state_count) return;
    for (int32_t i = 0; i < chip->state_count(channel) && i < TT_MAX_GPU_STATES; i++) {
        struct tt_gpu_state *state = &reading->states[reading->state_count++];
        copy_text(chip, chip->state_name(channel, i), state->name, sizeof state->name);
        state->ticks = (double)chip->residency(channel, i);
    }
}

static void read_report(const tt_chip *chip, subscription *from, tt_chip_reading *reading,
                        void (*take)(const tt_chip *, object, const char *, tt_chip_reading *)) {
    if (!from->handle || !from->channels) return;
    object now = chip->sample(from->handle, from->channels, NULL),
           change = now && from->last_sample ? chip->difference(from->last_sample, now, NULL) : NULL,
           channels = member(chip, change, "IOReportChannels");
    for (long i = 0; i < count_of(chip, channels); i++) {
        char name[64];
        object channel = chip->item_of(channels, i);
        copy_text(chip, chip->channel_name(channel), name, sizeof name);
        take(chip, channel, name, reading);
    }
    release(chip, change), release(chip, from->last_sample);
    from->last_sample = now;
}

void tt_chip_read(tt_chip *chip, tt_chip_reading *reading) {
    memset(reading, 0, sizeof *reading);
    object statistics = copy_property(chip, chip->gpu, "PerformanceStatistics");
    reading->busy_percent = number_of(chip, member(chip, statistics, "Device Utilization %"));
    reading->used_bytes = number_of(chip, member(chip, statistics, "In use system memory"));
    release(chip, statistics);
    read_clients(chip, reading);
    read_report(chip, &chip->states, reading, take_states);
    read_report(chip, &chip->energy, reading, take_energy);
}

static void unsubscribe(const tt_chip *chip, const subscription *from) {
    release(chip, from->last_sample), release(chip, from->channels), release(chip, from->handle);
}

void tt_chip_close(tt_chip *chip) {
    unsubscribe(chip, &chip->energy);
    unsubscribe(chip, &chip->states);
    chip->release_entry(chip->gpu);
    free(chip);
}
