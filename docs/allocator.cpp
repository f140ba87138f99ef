// A stand-in for an allocator, which posts its events without waiting. See posting.md.
#include <curl/curl.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

class Poster {
 public:
  explicit Poster(std::string url)
      : url_(std::move(url)), thread_([this] (std::stop_token stop) { run(stop); }) {}

  // The lock is held only to append or to swap, never across I/O.
  void add(const std::string& event) {
    std::lock_guard lock(mutex_);
    if (queue_.size() < kMaxBytes) queue_.append(event).push_back('\n');
    else ++dropped;
  }

  std::atomic<long> dropped = 0;

 private:
  static constexpr size_t kMaxBytes = 4 << 20;

  void run(std::stop_token stop) {
    std::random_device random;
    const std::string process = std::to_string(random()) + "-" + std::to_string(random());
    CURL* curl = curl_easy_init();
    bool last = false;
    for (long number = 0; !last; ++number) {
      std::this_thread::sleep_for(1s);
      last = stop.stop_requested();
      std::string batch;
      {
        std::lock_guard lock(mutex_);
        batch.swap(queue_);
      }
      const std::string key = "Idempotency-Key: " + process + "-" + std::to_string(number);
      while (!batch.empty() && !post(curl, key, batch) && !stop.stop_requested()) {
        std::this_thread::sleep_for(1s);
      }
    }
    curl_easy_cleanup(curl);
  }

  // Returns false if the same batch should be sent again.
  bool post(CURL* curl, const std::string& key, const std::string& batch) {
    std::string reply;
    curl_slist* headers = curl_slist_append(nullptr, key.c_str());
    curl_easy_setopt(curl, CURLOPT_URL, url_.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, batch.c_str());
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 10L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, +[] (char* data, size_t, size_t size, void* to) {
      static_cast<std::string*>(to)->append(data, size);
      return size;
    });
    long status = 0;
    if (curl_easy_perform(curl) == CURLE_OK) curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_slist_free_all(headers);
    if (status != 200 || reply.find(R"("errors":[],"ignored_fields":[])") == std::string::npos) {
      std::fprintf(stderr, "sched-exporter: status %ld %s\n", status, reply.c_str());
    }
    return status != 0 && status != 408 && status < 500;
  }

  const std::string url_;
  std::mutex mutex_;
  std::string queue_;
  std::jthread thread_;  // Last, so that it ends before the rest is destroyed.
};

// Runs `work`, and reports it as an event with these fields and its duration.
template <typename Work>
void timed(Poster& poster, const std::string& fields, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
  poster.add(R"({"scheduler":"mesos",)" + fields + R"(,"duration_seconds":)" +
             std::to_string(took.count()) + "e-9}");
}

int main(int argc, char** argv) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  Poster poster(argc > 1 ? argv[1] : "http://127.0.0.1:10477/api/v1/events");
  std::vector<unsigned> shares(1000);
  std::mt19937 random;
  for (int cycle = 0; cycle < 500; ++cycle) {
    timed(poster, R"("type":"allocation_run")", [&] {
      std::ranges::generate(shares, std::ref(random));
      timed(poster, R"("type":"sort","sorter":"roles")", [&] { std::ranges::sort(shares); });
    });
    std::this_thread::sleep_for(10ms);
  }
  std::printf("dropped %ld events\n", poster.dropped.load());
}
