import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import okhttp3.*;
import okio.BufferedSink;

/**
 * Usage: LikeVendorSdk URL TOKEN. OkHttp with the settings of the vendor's SDK 1.1.0. Each line of input is an
 * operation's path, a space and a body; each line of output is what the SDK would have to go on.
 */
public class LikeVendorSdk {
    public static void main(String[] args) throws IOException {
        OkHttpClient http = new OkHttpClient.Builder()
                .connectTimeout(Duration.ofSeconds(3))
                .readTimeout(Duration.ofSeconds(10))
                .callTimeout(Duration.ofSeconds(15))
                .retryOnConnectionFailure(false)
                .followRedirects(false)
                .followSslRedirects(false)
                .connectionPool(new ConnectionPool(10, 5, TimeUnit.MINUTES))
                .build();
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] call = line.split(" ", 2);
            Request request = new Request.Builder()
                    .url(args[0] + "/remoteApi/" + call[0])
                    .header("Accept", "application/json")
                    .header("User-Agent", "station-openapi-java/1.1.0")
                    .header("X-Access-Token", args[1])
                    .post(new OneShotBody(call[1].getBytes(StandardCharsets.UTF_8)))
                    .build();
            Map<String, Object> seen;
            try (Response response = http.newCall(request).execute()) {
                seen = Map.of("status", response.code(), "envelope", json.readTree(response.body().string()));
            } catch (IOException error) {
                seen = Map.of("exception", error.getClass().getSimpleName());
            }
            System.out.println(json.writeValueAsString(seen));
        }
    }

    private static class OneShotBody extends RequestBody {
        private final byte[] bytes;

        OneShotBody(byte[] bytes) {
            this.bytes = bytes;
        }

        @Override
        public MediaType contentType() {
            return MediaType.get("application/json; charset=utf-8");
        }

        @Override
        public long contentLength() {
            return bytes.length;
        }

        @Override
        public boolean isOneShot() {
            return true;
        }

        @Override
        public void writeTo(BufferedSink sink) throws IOException {
            sink.write(bytes);
        }
    }
}
