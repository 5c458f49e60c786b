import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageQueue;

/**
 * Apache's own client, driven by tests/rocketmq/broker.py. Arguments: NAME_SERVER ACCESS_KEY SECRET_KEY.
 * Reads one tab-separated command a line, and answers each with a line that starts with "ok" or "failed".
 */
public class Client {
    private static DefaultMQProducer producer;
    private static DefaultMQPushConsumer member;

    public static void main(String[] args) {
        try {
            producer = new DefaultMQProducer("tests", new AclClientRPCHook(new SessionCredentials(args[1], args[2])));
            producer.setNamesrvAddr(args[0]);
            producer.setSendMsgTimeout(30_000);
            producer.start();
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            for (String line; (line = input.readLine()) != null; ) {
                try {
                    System.out.println("ok\t" + obey(line.split("\t", -1)));
                } catch (Exception error) {
                    System.out.println("failed\t" + error.toString().replace('\n', ' '));
                }
            }
        } catch (Exception error) {
            error.printStackTrace();
        } finally {
            Runtime.getRuntime().halt(0); // The client's threads would keep the JVM alive.
        }
    }

    @SuppressWarnings("deprecation")
    private static String obey(String[] words) throws Exception {
        switch (words[0]) {
            case "topic": { // BROKER_ADDRESS TOPIC QUEUES BROKER_NAME QUEUE_TYPE
                int queues = Integer.parseInt(words[3]);
                MQClientInstance client = producer.getDefaultMQProducerImpl().getMqClientFactory();
                TopicConfig config = new TopicConfig(words[2], queues, queues, 6);
                if (!words[5].isEmpty()) { // By reflection, since 4.x lacks the method.
                    TopicConfig.class.getMethod("setAttributes", Map.class).invoke(config, Map.of("+queue.type", words[5]));
                }
                client.getMQClientAPIImpl().createTopic(words[1], "TBW102", config, 30_000);
                MessageQueue last = new MessageQueue(words[2], words[4], queues - 1);
                for (int attempt = 0; attempt < 600; attempt++) {
                    try {
                        if (producer.fetchPublishMessageQueues(words[2]).contains(last)) {
                            client.updateTopicRouteInfoFromNameServer(words[2]);
                            return "";
                        }
                    } catch (MQClientException noRouteYet) {
                        // The broker tells the NameServer in the background.
                    }
                    Thread.sleep(100);
                }
                throw new IllegalStateException("the NameServer has no route to " + last);
            }
            case "offset": { // BROKER_NAME GROUP TOPIC QUEUE OFFSET
                DefaultMQPullConsumer setter = new DefaultMQPullConsumer(words[2]);
                setter.setNamesrvAddr(producer.getNamesrvAddr());
                setter.setInstanceName("setter" + System.nanoTime());
                setter.start();
                try {
                    MessageQueue queue = new MessageQueue(words[3], words[1], Integer.parseInt(words[4]));
                    setter.pull(queue, "*", 0, 1); // Creates the group, without which 5.x takes no offset.
                    setter.getDefaultMQPullConsumerImpl().updateConsumeOffsetToBroker(queue, Long.parseLong(words[5]), false);
                } finally {
                    setter.shutdown();
                }
                return "";
            }
            case "send": { // BROKER_NAME TOPIC QUEUE TAG ID BASE64_BODY
                Message message = new Message(words[2], words[4], Base64.getDecoder().decode(words[6]));
                if (!words[5].isEmpty()) {
                    MessageAccessor.putProperty(message, "UNIQ_KEY", words[5]);
                }
                SendResult sent = producer.send(message, new MessageQueue(words[2], words[1], Integer.parseInt(words[3])));
                return sent.getMsgId();
            }
            case "batch": { // BROKER_NAME TOPIC QUEUE, then TAG BASE64_BODY for each message
                List<Message> batch = new ArrayList<>();
                for (int at = 4; at < words.length; at += 2) {
                    batch.add(new Message(words[2], words[at], Base64.getDecoder().decode(words[at + 1])));
                }
                producer.send(batch, new MessageQueue(words[2], words[1], Integer.parseInt(words[3])));
                return String.join(",", batch.stream().map(message -> message.getProperty("UNIQ_KEY")).toList());
            }
            case "join": // GROUP TOPIC
                member = new DefaultMQPushConsumer(words[1]);
                member.setNamesrvAddr(producer.getNamesrvAddr());
                member.setInstanceName("member" + System.nanoTime());
                member.subscribe(words[2], "*");
                member.registerMessageListener(
                    (MessageListenerConcurrently) (messages, context) -> ConsumeConcurrentlyStatus.CONSUME_SUCCESS);
                member.start();
                return member.buildMQClientId();
            case "leave":
                member.shutdown();
                return "";
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }
}
