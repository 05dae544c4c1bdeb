export const OUTSIDE_CLUSTER = "Its load balancer runs outside the cluster and picks targets itself.";
