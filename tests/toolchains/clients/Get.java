// Prints the answer to a request that has $KEY as its token, for each URL.
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

public class Get {
	public static void main(String[] urls) throws Exception {
		HttpClient client = HttpClient.newHttpClient();

		for (String url : urls) {
			HttpRequest request = HttpRequest.newBuilder(URI.create(url))
				.header("Authorization", "Bearer " + System.getenv("KEY")).build();
			System.out.print(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
		}
	}
}
