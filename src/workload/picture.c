#include "workload/picture.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/optional_library.h"

#ifdef TT_HAS_LIBJPEG
#include <jpeglib.h>
#endif
#ifdef TT_HAS_LIBPNG
#include <png.h>
#endif

enum { CHANNELS = 3, TILE_PIXELS = 13, JPEG_QUALITY = 85 };

#define MEMBER(name) __typeof__(name) *(name);
#define PLACE(name) {#name, &LIBRARY.name},

#ifdef TT_HAS_LIBJPEG
#define JPEG_FUNCTIONS(X)                                                                                    \
    X(jpeg_std_error)                                                                                        \
    X(jpeg_CreateCompress)                                                                                   \
    X(jpeg_mem_dest)                                                                                         \
    X(jpeg_set_defaults)                                                                                     \
    X(jpeg_set_quality)                                                                                      \
    X(jpeg_start_compress) X(jpeg_write_scanlines) X(jpeg_finish_compress) X(jpeg_destroy_compress)
static struct { JPEG_FUNCTIONS(MEMBER) } jpeg;

/* Its structs differ between versions, so only the one of our header will do. */
static bool load_jpeg(void) {
    char so[32], dylib[32];
    int version = JPEG_LIB_VERSION < 70 ? JPEG_LIB_VERSION : JPEG_LIB_VERSION / 10;
    snprintf(so, sizeof so, "libjpeg.so.%d", version);
    snprintf(dylib, sizeof dylib, "libjpeg.%d.dylib", version);
#define LIBRARY jpeg
    static const tt_library_function functions[] = {JPEG_FUNCTIONS(PLACE)};
#undef LIBRARY
    return tt_load_library((const char *[]){so, dylib, NULL}, functions, TT_COUNT(functions));
}

/* With a checked size it can only run out of memory. Left alone, it would exit with our code for a missed
 * budget. */
static void give_up(j_common_ptr encoder) {
    encoder->err->output_message(encoder);
    _Exit(TT_EXIT_INPUT);
}

static void add_jpeg(tt_picture_shape shape, unsigned char *pixels, tt_buf *out) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg.jpeg_std_error(&errors)};
    errors.error_exit = give_up;
    unsigned char *file = NULL;
    unsigned long size_bytes = 0;
    jpeg.jpeg_CreateCompress(&encoder, JPEG_LIB_VERSION, sizeof encoder);
    jpeg.jpeg_mem_dest(&encoder, &file, &size_bytes);
    encoder.image_width = (JDIMENSION)shape.width;
    encoder.image_height = (JDIMENSION)shape.height;
    encoder.input_components = CHANNELS;
    encoder.in_color_space = JCS_RGB;
    jpeg.jpeg_set_defaults(&encoder);
    jpeg.jpeg_set_quality(&encoder, JPEG_QUALITY, TRUE);
    jpeg.jpeg_start_compress(&encoder, TRUE);
    for (JSAMPROW row = pixels; encoder.next_scanline < encoder.image_height; row += shape.width * CHANNELS)
        jpeg.jpeg_write_scanlines(&encoder, &row, 1);
    jpeg.jpeg_finish_compress(&encoder);
    tt_buf_add(out, (tt_span){(const char *)file, size_bytes});
    jpeg.jpeg_destroy_compress(&encoder);
    free(file);
}
#endif

#ifdef TT_HAS_LIBPNG
static struct { MEMBER(png_image_write_to_memory) } png;

static bool load_png(void) {
#define LIBRARY png
    static const tt_library_function functions[] = {PLACE(png_image_write_to_memory)};
#undef LIBRARY
    return tt_load_library((const char *[]){"libpng16.so.16", "libpng16.16.dylib", NULL}, functions,
                           TT_COUNT(functions));
}

static void add_png(tt_picture_shape shape, unsigned char *pixels, tt_buf *out) {
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)shape.width,
                       .height = (png_uint_32)shape.height,
                       .format = PNG_FORMAT_RGB,
                       .flags = PNG_IMAGE_FLAG_FAST};
    png_alloc_size_t size_bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
    char *file = tt_alloc(1, size_bytes);
    if (png.png_image_write_to_memory(&image, file, &size_bytes, 0, pixels, 0, NULL))
        tt_buf_add(out, (tt_span){file, size_bytes});
    free(file);
}
#endif

static const struct encoder {
    const char *library, *package;
    bool (*load)(void); /* NULL where the build lacks it */
    void (*add)(tt_picture_shape shape, unsigned char *pixels, tt_buf *out);
} encoders[] = {
    {"libjpeg", "libjpeg-dev",
#ifdef TT_HAS_LIBJPEG
     load_jpeg, add_jpeg
#endif
    },
    {"libpng", "libpng-dev",
#ifdef TT_HAS_LIBPNG
     load_png, add_png
#endif
    },
};

bool tt_picture_prepare(tt_picture_shape shape, tt_error *err) {
    const struct encoder *encoder = &encoders[shape.is_png];
    char next_step[128];
    snprintf(next_step, sizeof next_step, "install it (apt-get install %s)%s, or give files of your own",
             encoder->package, encoder->load ? "" : " and build again");
    return (encoder->load && encoder->load()) ||
           tt_fail(err, next_step, "making these images needs %s, which %s", encoder->library,
                   encoder->load ? "did not load" : "this build lacks");
}

static void paint_row(unsigned char *row, int64_t width, tt_random colours, tt_random *grains) {
    uint64_t colour = 0, grain = 0;
    for (int64_t x = 0; x < width; x++, grain >>= 4) {
        if (x % TILE_PIXELS == 0) colour = tt_random_next(&colours);
        if (x % 16 == 0) grain = tt_random_next(grains);
        for (int channel = 0; channel < CHANNELS; channel++)
            *row++ = (unsigned char)(56 + (colour >> 8 * channel & 127) + (grain & 15));
    }
}

void tt_picture_add(tt_picture_shape shape, tt_random *random, tt_buf *out) {
    unsigned char *pixels = tt_alloc((size_t)(shape.width * shape.height), CHANNELS);
    tt_random colours = {0};
    for (int64_t y = 0; y < shape.height; y++) {
        if (y % TILE_PIXELS == 0) colours.state = tt_random_next(random);
        paint_row(pixels + y * shape.width * CHANNELS, shape.width, colours, random);
    }
    encoders[shape.is_png].add(shape, pixels, out);
    free(pixels);
}
