import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import station.ApiClient;
import station.ApiException;
import station.api.CommandsApi;
import station.api.LedgerApi;
import station.api.QueriesApi;
import station.model.*;

/** Usage: Drive URL TOKEN [CALLS]. Drives a gateway with the generated client, and prints what it read as JSON. */
public class Drive {
    private static final ApiClient client = new ApiClient();
    private static final ObjectMapper json = client.getObjectMapper();

    public static void main(String[] args) throws Exception {
        client.updateBaseUri(args[0]);
        client.setRequestInterceptor(request -> request.header("X-Access-Token", args[1]));
        Object read = args.length > 2 ? calls(json.readTree(args[2])) : shift();
        System.out.println(json.writer().with(JsonGenerator.Feature.ESCAPE_NON_ASCII).writeValueAsString(read));
    }

    /** A query, a download, a command whose reply is lost, and one that only a person can settle. */
    private static Map<String, Object> shift() throws Exception {
        var queries = new QueriesApi(client);
        var commands = new CommandsApi(client);
        var ledger = new LedgerApi(client);

        List<Robot> robots = queries.pageDogs(null, null, null, new RobotFilter().pageSize(2)).getData().getRecords();
        File file = queries.downloadResource(new Download().filePath("map/DOG-001.bin").type(1), null, null);
        byte[] digest = MessageDigest.getInstance("SHA-256").digest(Files.readAllBytes(file.toPath()));
        var patrol = commands.issueTaskWithHttpInfo(new ByTemplate().taskCode("TM-001"), "round", null, null, null, null, null);

        ProblemDetails problem;
        try {
            var mode = new RobotControl().dogCode("DOG-002").type(1).command(6).value("1");
            throw new AssertionError(commands.controlDog(mode, "mode", "wait=5", null, null, null, null, null, null));
        } catch (ApiException unknown) {
            problem = json.readValue(unknown.getResponseBody(), ProblemDetails.class);
        }
        var verdict = new VerdictBody().verdict(VerdictBody.VerdictEnum.APPLIED).note("现场已确认");
        ledger.giveVerdict(problem.getLedgerId(), verdict, null);
        EntryDetail entry = ledger.getEntry(problem.getLedgerId(), null, null);

        return Map.of(
                "robots", robots.stream().map(Robot::getDogCode).toList(),
                "sha256", HexFormat.of().formatHex(digest),
                "patrol", List.of(patrol.getData().getData(), patrol.getHeaders().get("X-Outcome").get(0)),
                "problem", List.of(problem.getStatus(), problem.getCode(), problem.getResultUnknown()),
                "verdict", List.of(entry.getState(), entry.getHistory().get(entry.getHistory().size() - 1).getDetail()));
    }

    /** Any operations, each as [tag, operation id, body, parameters]. */
    private static List<Object> calls(JsonNode calls) throws Exception {
        List<Object> answers = new ArrayList<>();
        for (JsonNode call : calls) {
            String tag = call.get(0).asText();
            Class<?> api = Class.forName("station.api." + tag.substring(0, 1).toUpperCase() + tag.substring(1) + "Api");
            Method method = Arrays.stream(api.getMethods())
                    .filter(candidate -> candidate.getName().equals(call.get(1).asText()))
                    .min(Comparator.comparingInt(Method::getParameterCount))
                    .orElseThrow();
            Object[] arguments = Arrays.stream(method.getParameters())
                    .map(parameter -> json.convertValue(
                            parameter.getType().getPackageName().equals("station.model")
                                    ? call.get(2)
                                    : call.get(3).get(parameter.getName()),
                            parameter.getType()))
                    .toArray();
            answers.add(method.invoke(api.getConstructor(ApiClient.class).newInstance(client), arguments));
        }
        return answers;
    }
}
