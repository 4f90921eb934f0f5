#include "workload/vocabulary.h"

#include "base/memory.h"

/* A new word must be one token after a space, and also with a capital if it can open a sentence.
 * docs/prompts.md names the tokenizers. */
/* clang-format off */
#define W(word) {" " word, sizeof(word)}
/* clang-format on */

static const tt_span determiners[] = {W("the"),   W("the"),  W("the"),   W("the"),     W("the"), W("one"),
                                      W("that"),  W("this"), W("every"), W("another"), W("her"), W("his"),
                                      W("their"), W("our"),  W("my"),    W("your")};
static const tt_span adjectives[] = {
    W("old"),    W("young"),   W("quiet"),    W("tired"),    W("careful"),  W("clever"),
    W("happy"),  W("nervous"), W("proud"),    W("patient"),  W("curious"),  W("gentle"),
    W("honest"), W("busy"),    W("famous"),   W("friendly"), W("serious"),  W("angry"),
    W("brave"),  W("calm"),    W("eager"),    W("polite"),   W("wise"),     W("lonely"),
    W("hungry"), W("worried"), W("cheerful"), W("stubborn"), W("generous"), W("tall"),
    W("shy"),    W("local"),   W("new"),      W("retired"),  W("anxious"),  W("confident")};
static const tt_span qualities[] = {
    W("small"),    W("large"),     W("heavy"),   W("broken"),    W("empty"), W("wooden"),    W("green"),
    W("red"),      W("blue"),      W("yellow"),  W("white"),     W("black"), W("brown"),     W("narrow"),
    W("wide"),     W("bright"),    W("dark"),    W("cold"),      W("warm"),  W("wet"),       W("dusty"),
    W("strange"),  W("simple"),    W("ancient"), W("modern"),    W("plain"), W("beautiful"), W("ordinary"),
    W("familiar"), W("forgotten"), W("hidden"),  W("expensive"), W("cheap"), W("clean"),     W("dirty"),
    W("little"),   W("huge"),      W("golden")};
static const tt_span people[] = {
    W("farmer"),  W("teacher"),  W("doctor"),  W("driver"),   W("child"),     W("student"),  W("neighbor"),
    W("artist"),  W("writer"),   W("captain"), W("engineer"), W("nurse"),     W("lawyer"),   W("soldier"),
    W("visitor"), W("stranger"), W("friend"),  W("cousin"),   W("brother"),   W("sister"),   W("uncle"),
    W("aunt"),    W("judge"),    W("pilot"),   W("singer"),   W("painter"),   W("merchant"), W("guard"),
    W("cook"),    W("clerk"),    W("mayor"),   W("reporter"), W("scientist"), W("hunter"),   W("worker"),
    W("manager"), W("officer"),  W("guide"),   W("poet"),     W("owner"),     W("partner"),  W("actor"),
    W("priest"),  W("coach")};
static const tt_span things[] = {
    W("letter"), W("basket"),  W("map"),      W("book"),    W("lamp"),   W("box"),     W("key"),
    W("coat"),   W("bottle"),  W("chair"),    W("table"),   W("clock"),  W("picture"), W("rope"),
    W("wheel"),  W("boat"),    W("bag"),      W("blanket"), W("mirror"), W("camera"),  W("ticket"),
    W("knife"),  W("bowl"),    W("coin"),     W("ring"),    W("hat"),    W("ladder"),  W("engine"),
    W("radio"),  W("package"), W("notebook"), W("plate"),   W("cup"),    W("flag"),    W("drum"),
    W("bell"),   W("candle"),  W("bicycle"),  W("wagon"),   W("carpet"), W("journal"), W("stone"),
    W("brush"),  W("hammer"),  W("barrel"),   W("shirt"),   W("statue"), W("machine")};
static const tt_span places[] = {
    W("river"),    W("market"),  W("bridge"),  W("garden"),  W("station"), W("harbor"), W("village"),
    W("forest"),   W("school"),  W("kitchen"), W("library"), W("valley"),  W("road"),   W("tower"),
    W("field"),    W("church"),  W("hotel"),   W("farm"),    W("factory"), W("beach"),  W("hill"),
    W("lake"),     W("museum"),  W("office"),  W("castle"),  W("street"),  W("park"),   W("island"),
    W("hospital"), W("theater"), W("cabin"),   W("barn"),    W("gate"),    W("square"), W("camp"),
    W("shop"),     W("mill"),    W("airport"), W("cave"),    W("palace")};
static const tt_span handles[] = {
    W("found"),     W("carried"),   W("opened"),   W("painted"), W("sold"),     W("bought"),   W("repaired"),
    W("dropped"),   W("moved"),     W("lifted"),   W("noticed"), W("examined"), W("borrowed"), W("cleaned"),
    W("lost"),      W("kept"),      W("brought"),  W("took"),    W("left"),     W("wanted"),   W("needed"),
    W("studied"),   W("described"), W("measured"), W("covered"), W("packed"),   W("pushed"),   W("pulled"),
    W("checked"),   W("touched"),   W("returned"), W("ordered"), W("chose"),    W("held"),     W("hid"),
    W("delivered"), W("collected"), W("replaced"), W("shared"),  W("built")};
static const tt_span meets[] = {
    W("met"),     W("called"),  W("helped"),     W("thanked"),    W("followed"),   W("watched"),
    W("visited"), W("warned"),  W("asked"),      W("answered"),   W("invited"),    W("joined"),
    W("trusted"), W("greeted"), W("remembered"), W("recognized"), W("praised"),    W("blamed"),
    W("paid"),    W("hired"),   W("taught"),     W("missed"),     W("questioned"), W("surprised")};
static const tt_span acts[] = {
    W("waited"), W("laughed"), W("arrived"),   W("slept"),    W("worked"),   W("smiled"),   W("listened"),
    W("paused"), W("walked"),  W("rested"),    W("spoke"),    W("stayed"),   W("stopped"),  W("sang"),
    W("turned"), W("shouted"), W("agreed"),    W("wandered"), W("danced"),   W("appeared"), W("stood"),
    W("sat"),    W("cried"),   W("hesitated"), W("nodded"),   W("whispered")};
static const tt_span manners[] = {W("slowly"),   W("quickly"),  W("quietly"), W("carefully"),
                                  W("suddenly"), W("finally"),  W("gently"),  W("proudly"),
                                  W("calmly"),   W("happily"),  W("briefly"), W("eagerly"),
                                  W("silently"), W("politely"), W("softly"),  W("patiently")};
static const tt_span times[] = {W("later"), W("again"),      W("today"),      W("soon"),
                                W("then"),  W("meanwhile"),  W("eventually"), W("sometimes"),
                                W("once"),  W("afterwards"), W("recently"),   W("earlier")};
static const tt_span prepositions[] = {W("near"), W("behind"), W("across"), W("outside"), W("inside"),
                                       W("at"),   W("by"),     W("beyond"), W("past"),    W("around")};
static const tt_span links[] = {W("and"),   W("but"),    W("while"), W("because"), W("although"),
                                W("after"), W("before"), W("when"),  W("until"),   W("so")};
static const tt_span thinks[] = {W("said"),      W("thought"), W("knew"),    W("believed"), W("heard"),
                                 W("explained"), W("hoped"),   W("feared"),  W("learned"),  W("insisted"),
                                 W("admitted"),  W("guessed"), W("claimed"), W("realized")};

#define ANY(words) ((words)[tt_random_below(random, TT_COUNT(words))])

tt_span tt_vocabulary_pick(char word_class, tt_random *random) {
    switch (word_class) {
    case 'd': return ANY(determiners);
    case 'p': return ANY(people);
    case 't': return ANY(things);
    case 'l': return ANY(places);
    case 'j': return ANY(adjectives);
    case 'q': return ANY(qualities);
    case 'a': return ANY(acts);
    case 'h': return ANY(handles);
    case 'g': return ANY(meets);
    case 'k': return ANY(thinks);
    case 'm': return ANY(manners);
    case 'w': return ANY(times);
    case 'r': return ANY(prepositions);
    case 'c': return ANY(links);
    case 'A': return TT_SPAN(" and");
    case 'S': return TT_SPAN(" was");
    case 'T': return TT_SPAN(" that");
    case 'W': return TT_SPAN(" who");
    case ',': return TT_SPAN(",");
    default: return TT_SPAN(".");
    }
}
