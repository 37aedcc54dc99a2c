// Serves one compiled model over the Open Inference Protocol. docs/deploying.md has the commands.

#include "ContextPool.h"
#include "Protocol.h"
#include "model.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 512 // The default of 5 drops connections that arrive together.
#include <httplib.h>

#include <charconv>
#include <csignal>
#include <iostream>

namespace {

using httplib::Request, httplib::Response;

constexpr const char *usage =
    "usage: server [--host 127.0.0.1] [--port 8000] [--name model] [--contexts CORES]\n"
    "              [--threads 1] [--connections 64] [--max-bytes 16777216]";

struct Options {
  std::string host = "127.0.0.1", name = "model";
  int port = 8000, threads = 1, connections = 64, mostBytes = 16 << 20;
  int contexts = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
};

Options parseOptions(std::span<char *> arguments) {
  Options options;
  std::map<std::string, std::string *> texts{{"--host", &options.host}, {"--name", &options.name}};
  std::map<std::string, int *> numbers{{"--port", &options.port},
                                       {"--contexts", &options.contexts},
                                       {"--threads", &options.threads},
                                       {"--connections", &options.connections},
                                       {"--max-bytes", &options.mostBytes}};
  for (; arguments.size() >= 2; arguments = arguments.subspan(2)) {
    std::string flag = arguments[0], value = arguments[1];
    const char *end = value.data() + value.size();
    if (texts.contains(flag))
      *texts[flag] = value;
    else if (!numbers.contains(flag) ||
             std::from_chars(value.data(), end, *numbers[flag]) !=
                 std::from_chars_result{end, {}} ||
             *numbers[flag] < (flag == "--port" ? 0 : 1))
      break;
  }
  if (!arguments.empty() || options.port > 65535)
    throw std::runtime_error(usage);
  return options;
}

void reply(Response &response, const Json &body) {
  response.set_content(body.dump(-1, ' ', false, Json::error_handler_t::replace),
                       "application/json");
}

void reportFailure(const Request &, Response &response, const std::exception_ptr &failure) {
  auto report = [&](int status, const std::exception &error) {
    response.status = status;
    reply(response, {{"error", error.what()}});
  };
  try {
    std::rethrow_exception(failure);
  } catch (const Refusal &refusal) {
    report(refusal.status, refusal);
  } catch (const ingot::Error &error) {
    bool isClients = error.status() == INGOT_ERROR_ARGUMENT ||
                     error.status() == INGOT_ERROR_SHAPE || error.status() == INGOT_ERROR_VALUE ||
                     error.status() == INGOT_ERROR_LIMIT;
    report(isClients ? 400 : 500, error);
  } catch (const std::exception &error) {
    report(500, error);
  }
}

class Service {
public:
  explicit Service(const Options &options)
      : options(options), model(model_program(), {.threads = options.threads}),
        metadata(describeTensors(model)), contexts(model, options.contexts) {
    metadata.update(
        {{"name", options.name}, {"versions", Json::array({"1"})}, {"platform", "ingot"}});
  }

  void addRoutes(httplib::Server &server) {
    auto always = [](const Json &body) {
      return [body](const Request &, Response &response) { reply(response, body); };
    };
    server.Get("/v2/?",
               always({{"name", "ingot"}, {"version", "1"}, {"extensions", Json::array()}}));
    server.Get("/v2/health/live", always({{"live", true}}));
    server.Get("/v2/health/ready", always({{"ready", true}}));

    std::string path = "/v2/models/([^/]+)(?:/versions/1)?";
    server.Get(path, [&](const Request &request, Response &response) {
      checkName(request);
      reply(response, metadata);
    });
    server.Get(path + "/ready", [&](const Request &request, Response &response) {
      checkName(request);
      reply(response, {{"name", options.name}, {"ready", true}});
    });
    server.Post(path + "/infer", [&](const Request &request, Response &response,
                                     const httplib::ContentReader &read) {
      std::string body = readBody(request, response, read);
      checkName(request);
      // Parsed JSON is many times the body's size, so only a context's holder has any.
      auto context = contexts.borrow();
      Json answer = infer(*context, body, options.mostBytes);
      answer.update({{"model_name", options.name}, {"model_version", "1"}});
      reply(response, answer);
    });
  }

private:
  void checkName(const Request &request) const {
    if (request.matches[1] != options.name)
      throw Refusal("the only model here is '" + options.name + "'", 404);
  }

  std::string readBody(const Request &request, Response &response,
                       const httplib::ContentReader &read) const {
    std::string body;
    auto append = [&](const char *data, size_t size) {
      return std::ssize(body.append(data, size)) <= options.mostBytes;
    };
    if (!request.is_multipart_form_data() && read(append))
      return body;
    response.set_header("Connection", "close"); // The rest of the body is unread.
    if (response.status == 413 || std::ssize(body) > options.mostBytes)
      throw Refusal("the body has over " + std::to_string(options.mostBytes) + " bytes", 413);
    throw Refusal("the body is not JSON, or is cut short");
  }

  const Options &options;
  ingot::Model model;
  Json metadata;
  ContextPool contexts;
};

void serve(const Options &options) {
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  Service service(options);
  httplib::Server server;
  service.addRoutes(server);
  // An open connection holds a thread.
  server.new_task_queue = [&] { return new httplib::ThreadPool(options.connections); };
  server.set_payload_max_length(options.mostBytes).set_tcp_nodelay(true);
  // The default would share the port with a server that has it already.
  server.set_socket_options(
      [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  server.set_exception_handler(reportFailure);
  server.set_error_handler([](const Request &, Response &response) {
    if (response.body.empty())
      reply(response, {{"error", httplib::status_message(response.status)}});
  });

  int port = options.port == 0 ? server.bind_to_any_port(options.host) : options.port;
  if (port < 0 || (options.port != 0 && !server.bind_to_port(options.host, port)))
    throw std::runtime_error("cannot listen on " + options.host + ":" +
                             std::to_string(options.port));
  std::jthread listener([&] { server.listen_after_bind(); });
  server.wait_until_ready();
  std::cout << "listening on http://" << options.host << ":" << port << std::endl;
  int signal = 0;
  sigwait(&stops, &signal);
  server.stop();
}

} // namespace

int main(int argc, char **argv) {
  try {
    serve(parseOptions({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception &error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
