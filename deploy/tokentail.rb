# A Homebrew formula. It was never run. Put it in a tap of your own, and build from your clone:
#   brew tap-new local/tools && cp deploy/tokentail.rb "$(brew --repository local/tools)/Formula"
#   HOMEBREW_TOKENTAIL_SOURCE="file://$PWD" brew install --HEAD local/tools/tokentail
class Tokentail < Formula
  desc "Measures how a language model streams, and says why it is slow"
  license "MIT"
  head ENV.fetch("HOMEBREW_TOKENTAIL_SOURCE", "file://#{Dir.pwd}"), using: :git, branch: "main"

  depends_on "cmake" => :build
  depends_on "pkgconf" => :build
  depends_on "jansson"
  depends_on "jpeg-turbo"
  depends_on "libevent"
  depends_on "libnghttp2"
  depends_on "libpng"
  depends_on "libsndfile"
  depends_on "openssl@3"
  depends_on "zstd"

  uses_from_macos "curl"
  uses_from_macos "libpcap"
  uses_from_macos "zlib"

  def install
    system "cmake", "-S", ".", "-B", "build", *std_cmake_args
    system "cmake", "--build", "build"
    system "cmake", "--install", "build"
  end

  test do
    port = free_port
    sim = spawn bin/"tokentail", "sim", "--port", port.to_s, "--ttft", "5ms", "--gap", "1ms"
    assert_match '"ok":3,', shell_output("#{bin}/tokentail run http://127.0.0.1:#{port} --wait 10s -n 3 --json")
  ensure
    Process.kill "TERM", sim
  end
end
