/* The files of web/, which cmake/web.cmake embeds. Each ends in a NUL. */
#pragma once

extern const unsigned char tt_web_html[], tt_web_style[], tt_web_script[];
